"""Evaluates a proportional controller on a trained run's goal regressor, in place of its policy.

python benchmarks/proportional.py runs/peg --gain 5 --jitter 0.2

It pushes with the gain times the predicted offset, up to the guidance's limit on each axis.
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import argparse
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from robot_rl import policy
from robot_rl.cli.arguments import parse
from robot_rl.commands import evaluate, trials

_LIMIT = 0.6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="of agent=rlpd, on a task with one arm and no gripper")
    parser.add_argument("--gain", type=float, default=5.0, help="in steps, for a step of offset")
    parser.add_argument("--jitter", type=float, default=0.0, help="a standard deviation, in steps")
    parser.add_argument("--trials", type=int, default=50)
    options = parser.parse_args()

    def act(actor: object, inputs: np.ndarray, noise: np.ndarray) -> np.ndarray:
        push = np.clip(options.gain * inputs[-12:-6], -_LIMIT, _LIMIT)
        return np.clip(push + options.jitter * noise, -1, 1)

    call = parse(["eval", f"run={options.run}"])
    plan = trials.make_trials(call.run, call.settings, "evaluation", options.trials, None, False)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(policy, "_sample", act):
        call.run.eval_dir = Path(folder)  # These are no trials of the run's policy.
        result = evaluate.evaluate(plan).result
    print(json.dumps(vars(options) | result))


if __name__ == "__main__":
    main()
