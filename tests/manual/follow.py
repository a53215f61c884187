"""Runs the manual's commands in an empty folder, with the robot-rl of another venv.

python tests/manual/follow.py VENV FOLDER

It stands in for what a reader brings: HIL-SERL's pickles, a franka_server and cameras. It
also types `arm`.
"""

import sys
from pathlib import Path

from robot_rl.cli.environment import set_up_libraries
from robot_rl.envs.sim.gl import choose_gl_backend

set_up_libraries()
ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests"))

import json
import os
import re
import shutil
import subprocess
import time

from builders import settings
from external import as_hil_serl, dump
from franka_server import FrankaServer
from robot_rl.data.episode_store import EpisodeStore

# Only these differ from the manual. The quick start and the examples train in full.
FEW_UPDATES = "agent.keypoints.first_updates=100 agent.pretrain_updates=100"
SHORTER = {
    "run=runs/peg episodes=40": "run=runs/peg episodes=20",
    "rollouts=5": "rollouts=2",
    "Hopper-v5 steps=100000": "Hopper-v5 steps=1100",
    "steps=20000": "steps=200",
    "run=runs/ram --config ram.yaml": "run=runs/ram --config ram.yaml vision.augmented_copies=0",
    "run=runs/ram robot_minutes=5": f"run=runs/ram steps=30 {FEW_UPDATES}",
    "record run=runs/peg episodes=20": "record run=runs/peg episodes=20 record.check=false",
}
CAMERA = "driver: custom, stale_s: 30, custom: {_target_: cell_parts.MyCamera, serial: 1}"
VENV, FOLDER = (Path(word).absolute() for word in sys.argv[1:])
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
    "PATH": f"{VENV / 'bin'}:{os.environ['PATH']}",
    "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
    "PIP_QUIET": "1",
}


def run(*words):
    started_s = time.monotonic()
    done = subprocess.run(
        words, cwd=FOLDER, env=ENVIRONMENT, input="arm\n", capture_output=True, text=True
    )
    print(f"{time.monotonic() - started_s:4.0f} s  {words[-1].splitlines()[0]}", flush=True)
    if done.returncode or "Traceback" in done.stderr:
        sys.exit(f"That failed:\n{done.stdout}{done.stderr}")
    if " demo " in words[-1]:
        for label in ("Video", "Learning curve"):
            assert (FOLDER / re.search(f"{label}: (.*)", done.stdout)[1]).stat().st_size > 10_000


def follow(page, stand_ins=None):
    for kind, text in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
        for pattern, other in (SHORTER | (stand_ins or {})).items():
            text = re.sub(pattern, other, text)
        if kind == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", text)):
            (FOLDER / name[1]).write_text(text)
        elif kind == "python":
            run("python", "-c", text)
        elif kind == "sh":
            for line in text.splitlines():
                run("bash", "-c", line)


def successes(run_name):
    result = json.loads((FOLDER / "runs" / run_name / "eval/000/result.json").read_text())
    return result["successes"] / result["episodes"]


def bring_pickles():
    """The twin's demonstrations, as HIL-SERL would have recorded them: up to the first success."""
    store = EpisodeStore(FOLDER / "runs/peg/episodes")
    shown = [store.load(e.id) for e in store.summaries() if (e.kind, e.end) == ("demo", "success")]
    cut = [e.until(int(store.load_labels(e).argmax()) + 1) for e in shown[:10]]
    rows = [row for e in cut for row in as_hil_serl(e, (2, 1 / 0.6), has_frame_bug=True)]
    dump(FOLDER / "demo_data/peg_10_demos.pkl", rows)


def main():
    FOLDER.mkdir()
    for example in ("press_button", "pick_and_place"):
        shutil.copytree(ROOT / "examples" / example, FOLDER / example)
    cell = FOLDER / "press_button/cell.yaml"  # A busy machine must not make its cameras stale.
    cell.write_text(cell.read_text().replace("driver: custom", "stale_s: 30, driver: custom"))
    run("python", "-c", "import robot_rl.console as c; open(c.__path__[0] + '/static/index.html')")
    first = "robot-rl train run=runs/hopper task=gym task.id=Hopper-v5 steps=10"
    run("bash", "-c", first)  # While the wheel has no extra.
    follow("quick-start.md")
    follow("new-task.md")
    follow("scenes.md")
    follow("python.md")
    follow("gymnasium.md")
    bring_pickles()
    choose_gl_backend()
    from robot_rl.envs.sim.twin import SimRig

    twin = SimRig(settings().task, settings().rig)
    with FrankaServer(twin.arm, settings().rig.impedance, step_s=0.1) as server:
        shutil.copy(FOLDER / "press_button/cell_parts.py", FOLDER)
        url = f'"{server.url}", timeout_s: 30'
        follow("migrating.md", {r'"http://127\.0\.0\.1:5000"': url, r'source: "\d+"': CAMERA})
    rates = {name: successes(name) for name in ("peg", "button", "pick")}
    print(f"Autonomous success: {rates}")
    if min(rates.values()) < 0.8:
        sys.exit("Each must learn its task, to 80%.")


if __name__ == "__main__":
    main()
