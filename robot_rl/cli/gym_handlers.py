"""The work of `train` and `eval` with `task=gym`."""

from robot_rl.cli import summaries
from robot_rl.cli.handlers import CommandResult, Options, check_disk, curve_line, learner_folders
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import require_checkpoints
from robot_rl.data.disk import Disk
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.gym import GymSettings


def train(run: RunDirectory, settings: GymSettings, options: Options) -> CommandResult:
    from robot_rl.commands.gym import training

    check_disk(run, settings, *learner_folders(run))
    result = training.train(run, settings)
    return CommandResult(result, summaries.gym_training(result), curve_line(run))


def evaluate(run: RunDirectory, settings: GymSettings, options: Options) -> CommandResult:
    from robot_rl.commands.gym import evaluation

    if options["judge"]:
        raise InputError("with task=gym, the environment judges. Leave judge= out.")
    Disk(run.eval_dir, settings.min_free_mb).require_space()
    checkpoint = require_checkpoints(run, options["checkpoint"] == "best")["forward"]
    result, is_saved = evaluation.evaluate(run, settings, checkpoint, options["episodes"])
    return CommandResult(result, summaries.gym_evaluation(result), exit_code=0 if is_saved else 1)
