"""Refuses an `init=` or a `reuse=` whose data would mean something else in this run."""

from pathlib import Path

from robot_rl.commands.checks.remembered import settings_for
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoint_files import checkpoint_files
from robot_rl.data.checkpoints import must_begin_anew
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree, difference

_OF_TASK = ("control_hz", "step_m", "step_rad", "cameras", "image_size_px", "crops", "gripper")
_OF_AGENT = ("hidden_sizes", "critics", "use_cameras", "vision")


def require_fitting(run: RunDirectory, settings: Settings) -> None:
    """A run that has begun training no longer needs them."""
    if not must_begin_anew(run, settings):
        return
    named = [("init", settings.init)] if settings.init else []
    for key, path in named + [("reuse", path) for path in settings.reuse or ()]:
        earlier = RunDirectory(Path(path))
        if not earlier.config_file.is_file():
            raise InputError(f"{key}: there is no run at {path} (no config.yaml).")
        if earlier.path.resolve() == run.path.resolve():
            raise InputError(f"{key} names the run itself. To resume it, leave {key}= out.")
        if key == "init" and not checkpoint_files(earlier.checkpoints_dir):
            raise InputError(f"init={path} has no checkpoint. Train that run first.")
        if not isinstance(its := settings_for(earlier), Settings):
            raise InputError(f"{key}: {path} is a run of task=gym, and not of a robot.")
        theirs = _shape(its, key == "init")
        for section, ours in _shape(settings, key == "init").items():
            if different := difference(theirs[section], ours, section):
                raise InputError(f"{key}: {path} does not fit this run: its {different}.")


def _shape(settings: Settings, of_weights: bool) -> dict[str, dict]:
    task, agent = as_tree(settings.task), as_tree(settings.agent)
    shape = {"task": {key: task[key] for key in _OF_TASK}}
    shape["task"] |= {
        "second_arm": task["second_arm"] and {"gripper": task["second_arm"]["gripper"]},
        "backward": bool(task["backward"]),
        "reward": {"stages": len(task["reward"]["stages"] or ())},
    }
    if of_weights:
        shape["agent"] = {key: agent[key] for key in _OF_AGENT} | {
            "method": "rlpd" if agent["method"] == "rlpd" else "bc or hg_dagger",
            "keypoints": {key: agent["keypoints"][key] for key in ("per_camera", "readings")},
        }
    return shape
