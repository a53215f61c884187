"""The work of `train` and `eval` with `task=gym`."""

from robot_rl.cli import summaries
from robot_rl.cli.work import Options, Outcome, curve_line
from robot_rl.core.errors import InputError
from robot_rl.core.gym_settings import GymSettings
from robot_rl.data.run_directory import RunDirectory
from robot_rl.runtime.checkpoints import require_checkpoints


def train(run: RunDirectory, settings: GymSettings, options: Options) -> Outcome:
    from robot_rl.runtime.gym import training

    result = training.train(run, settings)
    return Outcome(result, summaries.gym_training(result), curve_line(run))


def evaluate(run: RunDirectory, settings: GymSettings, options: Options) -> Outcome:
    from robot_rl.runtime.gym import evaluation

    if options["judge"]:
        raise InputError("with task=gym, the environment judges. Leave judge= out.")
    checkpoint = require_checkpoints(run, options["checkpoint"] == "best")["forward"]
    result = evaluation.evaluate(run, settings, checkpoint, options["episodes"])
    return Outcome(result, summaries.gym_evaluation(result))
