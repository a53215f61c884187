"""Trains one task with RL and the baselines, and prints a JSON line for each evaluation.

python benchmarks/suite.py runs/suite usb_pick_insert --seeds 1 2 --minutes 10 20 30

RL is evaluated after each of the budgets. The baselines then get as many of
the operator's steps as RL had: `bc` as further demonstrations, and `hg_dagger` as interventions,
for which it may train as long as RL did. `plain_rlpd` and `blind` get RL's budget. A budget of 0
evaluates the cloned start. Run it again to go on.
"""

import argparse
import json
import math
import os
import shutil
from pathlib import Path

from learning import robot_rl

AGENTS = ("rl", "bc", "hg_dagger", "plain_rlpd", "blind")


class Trial:
    def __init__(self, folder: Path, task: str, seed: int, episodes: int, keys: list[str]) -> None:
        self._folder, self._task, self._seed = folder / f"{task}-{seed}", task, seed
        self._episodes, self._recording = episodes, self._folder / "recording"
        if not (done := self._folder / "recorded").exists():
            run = f"run={self._recording}"
            robot_rl("record", run, f"task={task}", f"seed={seed}", "record.check=false", *keys)
            robot_rl("classifier", run)
            done.touch()

    def rl(self, budgets: list[float]) -> dict:
        for minutes in budgets:
            result = self._measured("rl", minutes)
        return result["train"]

    def bc(self, rl: dict) -> None:
        shown = robot_rl("info", f"run={self._recording}")["episodes"]
        steps = [episode["steps"] for episode in shown if episode["end"] == "success"]
        wanted = math.ceil(20 * (1 + rl["human_steps"] / sum(steps)))
        robot_rl(
            "record", self._run("bc"), f"episodes={wanted}", "record.near_misses_per_success=0"
        )
        self._measured("bc", 0, "agent=bc")

    def hg_dagger(self, rl: dict) -> None:
        for share in (0.5, 0.75, 1):
            minutes = share * rl["robot_minutes"]
            keys = self._run("hg_dagger"), "agent=hg_dagger", f"robot_minutes={minutes}"
            if robot_rl("train", *keys)["human_steps"] >= rl["human_steps"]:
                break
        self._measured("hg_dagger", minutes)

    def plain_rlpd(self, rl: dict) -> None:
        self._measured("plain_rlpd", rl["robot_minutes"], "agent.method=rlpd")

    def blind(self, rl: dict) -> None:
        self._measured("blind", rl["robot_minutes"], "agent.use_cameras=false")

    def _run(self, agent: str) -> str:
        """Each starts from the same recording. Its files never change, so links will do."""
        if not (path := self._folder / agent).exists():
            locks = shutil.ignore_patterns(".lock")
            shutil.copytree(self._recording, path, copy_function=os.link, ignore=locks)
        return f"run={path}"

    def _measured(self, agent: str, minutes: float, *keys: str) -> dict:
        if not (file := self._folder / f"{agent}-{minutes:g}.json").exists():
            train = robot_rl("train", self._run(agent), f"robot_minutes={minutes}", *keys)
            how = f"episodes={self._episodes}", "ended_by=classifier"
            trials = robot_rl("eval", self._run(agent), *how)
            names = {"task": self._task, "seed": self._seed, "agent": agent}
            file.write_text(json.dumps(names | {"eval": trials, "train": train}))
        print(file.read_text(), flush=True)
        return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("task")
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--minutes", type=float, nargs="+", required=True)
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=AGENTS)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--keys", nargs="+", default=[], help="KEY=VALUE, given to record")
    options = parser.parse_args()
    for seed in options.seeds:
        trial = Trial(options.folder, options.task, seed, options.trials, options.keys)
        rl = trial.rl(options.minutes)
        for agent in options.agents:
            if agent != "rl":
                getattr(trial, agent)(rl)


if __name__ == "__main__":
    main()
