"""The work of `train` and `eval` with `task=gym`."""

from robot_rl.cli import summaries
from robot_rl.cli.work import Options, Outcome, check_disk, curve_line, learner_folders
from robot_rl.core.errors import InputError
from robot_rl.core.gym_settings import GymSettings
from robot_rl.data.disk import Disk
from robot_rl.data.run_directory import RunDirectory
from robot_rl.runtime.checkpoints import require_checkpoints


def train(run: RunDirectory, settings: GymSettings, options: Options) -> Outcome:
    from robot_rl.runtime.gym import training

    check_disk(run, settings, *learner_folders(run))
    result = training.train(run, settings)
    return Outcome(result, summaries.gym_training(result), curve_line(run))


def evaluate(run: RunDirectory, settings: GymSettings, options: Options) -> Outcome:
    from robot_rl.runtime.gym import evaluation

    if options["judge"]:
        raise InputError("with task=gym, the environment judges. Leave judge= out.")
    Disk(run.eval_dir, settings.min_free_mb).require_space()
    checkpoint = require_checkpoints(run, options["checkpoint"] == "best")["forward"]
    result, is_saved = evaluation.evaluate(run, settings, checkpoint, options["episodes"])
    return Outcome(result, summaries.gym_evaluation(result), exit_code=0 if is_saved else 1)
