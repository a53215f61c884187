"""`export format=policy`: one folder that `load_policy` opens without the run or the internet."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from robot_rl.core.errors import InputError
from robot_rl.core.files import write_checksummed_json
from robot_rl.data.checkpoints import policy_weights, require_checkpoints, total_updates
from robot_rl.data.run_directory import RunDirectory, versions
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.envs.gym_adapter import open_gym
from robot_rl.policy import BASE_FOLDER, FORMAT_VERSION, METADATA_FILE
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.trees import as_tree
from robot_rl.vision.pretrained import load_backbone, require_same_backbone


def save_policy(run: RunDirectory, settings: AnySettings, best: bool, to: Path) -> dict[str, Any]:
    checkpoints = require_checkpoints(run, best)
    models, metadata = {"weights": policy_weights(checkpoints)}, {"task": as_tree(settings.task)}
    if isinstance(settings, GymSettings):
        with open_gym(run, settings.task) as env:
            metadata["spaces"] = dataclasses.asdict(env.spaces)
    elif settings.agent.sees_by("pooling"):
        models["whole_trunk"] = load_backbone(settings.vision, stages=4)
    elif settings.base.is_given:
        metadata["base"] = _save_base(settings.base, to / BASE_FOLDER)
    if own := settings.agent.acting_plugins:
        metadata["plugins"] = own
    if run.encoder_file.exists():
        models["trunk"] = load_backbone(settings.vision)
        models["encoder"] = load_state_dict(run.encoder_file)
        require_same_backbone(models["trunk"], models["encoder"])
    for name, model in models.items():
        save_state_dict(to / f"{name}.safetensors", model)
    sha256 = {name: model.sha256() for name, model in models.items()}
    result = {"updates": total_updates(checkpoints), "weights_sha256": sha256["weights"]}
    more = {"files": list(models), "sha256": sha256, "versions": versions()}
    write_checksummed_json(to / METADATA_FILE, result | more | metadata, FORMAT_VERSION)
    return result


def _save_base(base: BaseSettings, to: Path) -> dict[str, Any]:
    """Copies a frozen base policy's folder, and returns its settings."""
    if base.actions == "joints":
        raise InputError(
            "with base.actions=joints the base policy reads the robot's joints and whole frames, "
            "which an exported policy is not given. Run the pair with `robot-rl eval`."
        )
    if base.path:
        if not Path(base.path).is_dir():
            raise InputError(f"there is no base policy at base.path={base.path}.")
        shutil.copytree(base.path, to, ignore=shutil.ignore_patterns("training_state"))
    return as_tree(base) | {"path": None}
