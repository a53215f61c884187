"""What the link costs, on a copy of a run with a classifier. Prints a JSON line.

python benchmarks/link.py outage runs/peg   # control periods, with the learner frozen and then dead
python benchmarks/link.py ingest runs/peg   # 8 actors that replay its demonstrations in real time
"""

import argparse
import dataclasses
import itertools
import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import psutil

from robot_rl.actor.client import LearnerClient
from robot_rl.cli.arguments import parse
from robot_rl.data.episode_store import EpisodeStore, episode_files
from robot_rl.data.metrics import online_steps
from robot_rl.data.run_directory import RunDirectory
from robot_rl.transport.keys import make_keys
from robot_rl.transport.link import ActorEnd
from robot_rl.vision.features import FeatureCache

_ACTORS, _SENDING_S, _AWAY_S = 8, 120, 40


def start(*words: str) -> psutil.Popen:
    command = [sys.executable, "-P", "-m", "robot_rl", *words, "--json"]
    return psutil.Popen(command, stdout=subprocess.PIPE)


def outage(run: Path) -> dict:
    before = len(episode_files(run / "episodes"))
    steps = online_steps(EpisodeStore(run / "episodes").summaries()) + 1000
    keys = f"run={run}", "pace=realtime"
    learner, actor = start("learner", *keys, f"steps={steps}"), start("actor", *keys)
    while len(episode_files(run / "episodes")) == before:
        time.sleep(0.1)
    learner.suspend()
    time.sleep(_AWAY_S)
    learner.kill()
    time.sleep(_AWAY_S)
    waiting = len(episode_files(run / "outbox"))
    learned = json.loads(start("learner", *keys).communicate()[0])
    acted = json.loads(actor.communicate()[0])
    return acted | {"episodes_that_waited": waiting, "stored": learned["steps"] - steps + 1000}


def light_actor(run: Path, keys: list[str], number: int) -> list[str]:
    """Returns the ids of what it sent."""
    call = parse(["info", f"run={run}", *keys])
    settings, store = call.settings, EpisodeStore(call.run.episodes_dir)
    cache, sent = FeatureCache(call.run, settings, store), []
    demos = [e.id for e in store.summaries() if e.kind == "demo"][number::_ACTORS]
    with ActorEnd(settings.link.address, settings.link.keys) as link:
        own, trunk = (
            RunDirectory(run.with_name(f"{number}")),
            cache.encoder.metadata["trunk_sha256"],
        )
        client = LearnerClient(link, own, settings, lambda: False, trunk)
        client.join()
        due_s = started_s = time.monotonic()
        for demo in itertools.cycle([store.load(name) for name in demos]):
            due_s += demo.steps * demo.period_s
            if due_s > started_s + _SENDING_S:
                break
            time.sleep(max(0, due_s - time.monotonic()))
            sent.append(uuid.uuid4().hex[:16])
            as_online = {"kind": "online", "sources": np.full(demo.steps, "policy")}
            client.upload(dataclasses.replace(demo, id=sent[-1], **as_online), cache.get(demo))
            client.take_newest_weights()
        client.leave()
    return sent


def link_cpu_s(learner: psutil.Popen) -> float:
    """Of its main thread, which takes episodes in, and of ZeroMQ's, which decrypt them."""
    return sum(
        thread.user_time + thread.system_time
        for thread in learner.threads()
        if thread.id == learner.pid or "ZMQ" in Path(f"/proc/{thread.id}/comm").read_text()
    )


def ingest(run: Path) -> dict:
    make_keys(folder := run.with_name("keys"), "client")
    keys = ["link.address=tcp://127.0.0.1:19555", f"link.keys={folder}"]
    learner = start("learner", f"run={run}", *keys, "robot_minutes=1000", "pace=fast")
    before = episode_files(run / "episodes").keys()
    with multiprocessing.Pool(_ACTORS) as pool:
        result = pool.starmap_async(light_actor, [(run, keys, n) for n in range(_ACTORS)])
        while episode_files(run / "episodes").keys() == before:
            time.sleep(0.1)
        started_s, cpu_s = time.monotonic(), link_cpu_s(learner)
        sent = {name for own in result.get() for name in own}
        wall_s, cpu_s = time.monotonic() - started_s, link_cpu_s(learner) - cpu_s
    learner.terminate()
    learner.wait()
    stored = [e for e in EpisodeStore(run / "episodes").summaries() if e.id not in before]
    return {
        "sent": len(sent),
        "lost": len(sent - {episode.id for episode in stored}),
        "steps_per_s": round(online_steps(stored) / wall_s, 1),
        "share_of_a_core": round(cpu_s / wall_s, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["outage", "ingest"])
    parser.add_argument("run", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = shutil.copytree(options.run, Path(folder, "run"))
        print(json.dumps({"outage": outage, "ingest": ingest}[options.what](run)))


if __name__ == "__main__":
    main()
