"""The console's latency, cost and opening time, in Chromium, while a learner trains.

python benchmarks/console.py RUN     # a trained run, such as `robot-rl demo` leaves; it is copied
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import contextlib
import dataclasses
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from playwright.sync_api import expect, sync_playwright

from robot_rl.cli.arguments import parse
from robot_rl.console import launch
from robot_rl.controllers.safety import SafeArm
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.rollout.live_view import LiveView

COMMAND = [sys.executable, "-P", "-m", "robot_rl"]
OFFLINE = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PRESSES, SPAN_S, EPISODES = 100, 60, 5000
FLOOD = """
import contextlib, sys
from websockets.sync.client import connect
stuck = connect(sys.argv[1], proxy=None, max_queue=1, ping_interval=None)
while True:
    with contextlib.suppress(Exception), connect(sys.argv[1], proxy=None) as page:
        while True:
            page.send('{"do":"input","held":[],"pressed":[],"pad":null,"focused":false,"seen":0}')
"""
commands: list[tuple[float, np.ndarray]] = []  # When each step went out, and its offset.
view_cpu_s: list[float] = []


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def periods(since_s: float) -> str:
    gaps_ms = 1e3 * np.diff([at_s for at_s, _ in commands if at_s > since_s])
    gaps_ms = gaps_ms[gaps_ms < 1000]  # The longer ones hold a reset.
    share = np.mean(np.abs(gaps_ms - 100) <= 10)
    return f"{share:.1%} of {len(gaps_ms)} periods within 10 ms, longest {gaps_ms.max():.0f} ms"


def latencies(page, label: str) -> None:
    """From just before the key event to the command that carries it."""
    rng, started_s, events = np.random.default_rng(0), time.monotonic(), []
    for key in itertools.islice(itertools.cycle("uo"), PRESSES):
        for name, act in (("press", page.keyboard.down), ("release", page.keyboard.up)):
            events.append((name, time.monotonic()))
            act(key)
            time.sleep(rng.uniform(0.25, 0.35))
    found: dict[str, list] = {"press": [], "release": []}
    for (name, at_s), (_, next_s) in itertools.pairwise(events):
        steps = [(sent_s, offset) for sent_s, offset in commands if at_s < sent_s < next_s]
        before_s = max(sent_s for sent_s, _ in commands if sent_s <= at_s)
        if len(steps) < 2 or at_s - before_s > 0.2:  # An episode ended or began here.
            continue
        wanted_rad = 0.04 if name == "press" else 0
        carried = [np.isclose(np.linalg.norm(offset), wanted_rad) for _, offset in steps]
        missed = carried.index(True) if any(carried) else len(steps) - 1
        found[name].append((1e3 * (steps[missed][0] - at_s), missed))
    for name, rows in found.items():
        delays_ms, missed = np.array(rows).T
        print(
            f"{label}, {name}: median {np.median(delays_ms):.0f} ms, longest "
            f"{delays_ms.max():.0f} ms; {np.sum(missed == 0)} of {len(rows)} in the next command, "
            f"{np.sum(missed == 1)} in the one after"
        )
    print(f"{label}: {periods(started_s)}")


def video_cost(page) -> None:
    children = psutil.Process().children(recursive=True)
    groups = [
        [child for child in children if word in " ".join(child.cmdline())]
        for word in ("console.server", "chromium")
    ]

    def spent() -> np.ndarray:
        cpu_s = [sum(sum(each.cpu_times()[:2]) for each in group) for group in groups]
        return np.array([*cpu_s, sum(view_cpu_s), page.evaluate("window.drawn") / 3])

    before = spent()
    time.sleep(SPAN_S)
    server, browser, loop, frames = (spent() - before) / SPAN_S
    print(
        f"video: {frames:.1f} frames/s a camera; of a core, server {server:.1%}, "
        f"loop {loop:.1%}, Chromium {browser:.1%}"
    )


def operate(address: str) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.add_init_script(
            "window.drawn = 0; const decode = createImageBitmap;"
            "createImageBitmap = (picture) => (drawn += 1, decode(picture));"
        )
        page.goto(address)
        try:
            expect(page.locator("#state")).to_have_text("Axis check", timeout=120_000)
            for key in "waelio":
                page.keyboard.press(key)
            page.click("#resume", timeout=120_000)
            expect(page.locator("#last")).to_contain_text("Last", timeout=120_000)
            video_cost(page)
            browser.new_page().goto(address)  # It only watches.
            latencies(page, "two pages")
            socket = re.sub(r"http(.*)\?token=(.*)", r"ws\1\2/live", address)
            flood = subprocess.Popen([sys.executable, "-c", FLOOD, socket])
            latencies(page, "beside a stuck page and a flood")
            flood.kill()
        finally:
            page.click("#stop")


def train(run: Path) -> None:
    move_by, announce = SafeArm.move_by, launch.announce

    def note_command(arm: SafeArm, offset: np.ndarray) -> None:
        move_by(arm, offset)
        commands.append((time.monotonic(), offset))

    def timed(show):
        def show_and_time(*arguments: object) -> None:
            started_s = time.thread_time()
            show(*arguments)
            view_cpu_s.append(time.thread_time() - started_s)

        return show_and_time

    def start_operator(site, listener) -> None:
        announce(site, listener)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={site.token}"
        threading.Thread(target=operate, args=[address]).start()

    keys = f"run={run}", "operator=keyboard", "robot_minutes=100"
    call = parse(["actor", *keys])
    learner = subprocess.Popen([*COMMAND, "learner", *keys], start_new_session=True)
    with (
        mock.patch.object(SafeArm, "move_by", note_command),
        mock.patch.object(LiveView, "show_step", timed(LiveView.show_step)),
        mock.patch.object(LiveView, "show_rig", timed(LiveView.show_rig)),
        mock.patch.object(launch, "announce", start_operator),
        contextlib.suppress(KeyboardInterrupt),
    ):
        call.command.run(call.run, call.settings, call.options)
    learner.terminate()
    learner.wait()


def open_large(run: Path) -> None:
    store = EpisodeStore(run / "episodes")
    online = [store.load(e.id) for e in store.without_images() if e.kind == "online"]
    for number, episode in zip(range(len(store), EPISODES), itertools.cycle(online)):
        copy = dataclasses.replace(episode, id=f"{number:016x}")
        if number < EPISODES - 100:  # Listing reads only a file's end, and these are never opened.
            copy = dataclasses.replace(copy, images={})
        store.add(copy.id, encode_episode(copy))
    with chromium() as browser:
        for _ in range(5):
            page, started_s = browser.new_page(), time.monotonic()
            console = subprocess.Popen([*COMMAND, "console", f"run={run}"], stderr=subprocess.PIPE)
            address = console.stderr.readline().split()[-1].decode()
            printed_s = time.monotonic()
            page.goto(f"{address}#review")
            page.evaluate(
                "new Promise((done) => setInterval(() => document.querySelector('#viewer')"
                "?.dataset.id && done(), 10))"
            )
            listed_s = time.monotonic()
            assert page.inner_text("#count").startswith(f"{EPISODES} episodes")
            page.click("#tab-progress")
            page.evaluate(
                "new Promise((done) => setInterval(() => document.querySelector('#figures div')"
                " && done(), 10))"
            )
            print(
                f"{EPISODES} episodes: address after "
                f"{printed_s - started_s:.2f} s, Review {listed_s - printed_s:.2f} s later, "
                f"Progress {time.monotonic() - listed_s:.2f} s later"
            )
            page.close()
            console.terminate()
            console.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        open_large(shutil.copytree(sys.argv[1], Path(folder, "large")))
        train(shutil.copytree(sys.argv[1], Path(folder, "run")))
