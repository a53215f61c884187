"""`task=gym` beside Stable-Baselines3's SAC: the same steps, and trials from the same resets.

    python benchmarks/gym_tasks.py                      # Ours.
    python benchmarks/gym_tasks.py --sb3 sb3/bin/python # Theirs, from an environment that has it.

It prints a line of JSON for each run. The time includes start-up and the trials.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from robot_rl.core.seeds import stream

STEPS = {"Pendulum-v1": 10_000, "InvertedPendulum-v5": 20_000, "Reacher-v5": 10_000}
TRIALS = 20


def result_of(*words):
    return json.loads(subprocess.check_output(list(map(str, words))).splitlines()[-1])


def ours(name, seed):
    with tempfile.TemporaryDirectory() as run:
        command = sys.executable, "-m", "robot_rl"
        keys = "task=gym", f"task.id={name}", f"steps={STEPS[name]}", f"seed={seed}"
        result_of(*command, "train", f"run={run}", *keys, "--json")
        return result_of(*command, "eval", f"run={run}", f"episodes={TRIALS}", "--json")


def theirs(python, name, seed):
    rng = stream(seed, "evaluation scenes")
    resets = [rng.integers(2**31) for _ in range(TRIALS)]
    script = Path(__file__).parent / "peers" / "sb3_sac.py"
    return result_of(python, script, name, STEPS[name], seed, *resets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sb3", metavar="PYTHON")
    parser.add_argument("--tasks", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    given = parser.parse_args()
    for seed in given.seeds:
        for name in given.tasks:
            started_s = time.monotonic()
            result = theirs(given.sb3, name, seed) if given.sb3 else ours(name, seed)
            line = {"agent": "sb3" if given.sb3 else "robot-rl", "task": name, "seed": seed}
            line |= {"mean_return": round(result["mean_return"], 2)}
            print(json.dumps(line | {"wall_s": round(time.monotonic() - started_s)}), flush=True)


if __name__ == "__main__":
    main()
