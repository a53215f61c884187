"""`robot_rl.load_policy`. It is here because a task's keys are checked as on the command line."""

import os
from pathlib import Path

import numpy as np

from robot_rl.commands.gym.spaces import Spaces
from robot_rl.commands.saved_policy import FORMAT_VERSION, METADATA_FILE, GymPolicy, RobotPolicy
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import read_json
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.plugin_trust import require_own_backbone
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.validation import validated


def load_policy(
    path: str | os.PathLike[str],
    seed: int | np.random.Generator | None = None,
    *,
    trunk: str | None = None,
) -> GymPolicy | RobotPolicy:
    """A folder from `robot-rl export format=policy`. `seed` is that of its sampling.

    `trunk` names the `module.Class` that the policy may build as its trunk.
    """
    folder = Path(path).expanduser()
    if not (folder / METADATA_FILE).is_file():
        raise InputError(
            f"{folder} holds no {METADATA_FILE}. Make such a folder with "
            "`robot-rl export run=RUN format=policy to=FOLDER`."
        )
    metadata = read_json(folder / METADATA_FILE, FORMAT_VERSION, verify=True)
    state_dicts = {
        name: load_state_dict(folder / f"{name}.safetensors") for name in metadata["files"]
    }
    for state_dict in state_dicts.values():
        if custom := state_dict.metadata.get("custom"):
            require_own_backbone(custom, folder, trunk)
    for name, sha256 in metadata.get("sha256", {"weights": metadata["weights_sha256"]}).items():
        if state_dicts[name].sha256() != sha256:
            cause = f"it is not the one that was exported with {METADATA_FILE}"
            raise Damaged(folder / f"{name}.safetensors", cause, " Export the policy again.")
    if "spaces" in metadata:
        return GymPolicy(Spaces.from_tree(metadata["spaces"]), state_dicts, seed)
    return RobotPolicy(validated(TaskSettings, metadata["task"], "task"), state_dicts, seed)
