"""Records, trains and evaluates once for each seed, and prints a JSON line for each.

python benchmarks/learning.py --seeds 1 2 3 -- pace=realtime robot_minutes=5
"""

import argparse
import json
import subprocess
import sys
import tempfile


def robot_rl(*words: str) -> dict:
    command = [sys.executable, "-P", "-m", "robot_rl", *words, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("keys", nargs="*", metavar="KEY=VALUE", help="given to train")
    parser.add_argument("--rig", default="twin", help="ros2_twin needs its twin and bridge running")
    options = parser.parse_args()
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as directory:
            run = f"run={directory}"
            robot_rl("record", run, f"seed={seed}", f"rig={options.rig}")
            classifier = robot_rl("classifier", run)["test"]
            train = robot_rl("train", run, *options.keys)
            result = robot_rl("eval", run, f"episodes={options.trials}", "pace=fast")
        line = {"seed": seed, "eval": result, "train": train, "classifier": classifier}
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
