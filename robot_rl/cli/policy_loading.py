"""`robot_rl.load_policy`. It is here because a task's keys are checked as on the command line."""

import os
from pathlib import Path

import numpy as np

from robot_rl.cli.plugin_trust import require_own_trunk
from robot_rl.cli.validation import validated
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import read_json
from robot_rl.core.task_settings import TaskSettings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.runtime.gym.spaces import Spaces
from robot_rl.runtime.saved_policy import FACTS_FILE, FORMAT_VERSION, GymPolicy, RobotPolicy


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
    if not (folder / FACTS_FILE).is_file():
        raise InputError(
            f"{folder} holds no {FACTS_FILE}. Make such a folder with "
            "`robot-rl export run=RUN format=policy to=FOLDER`."
        )
    facts = read_json(folder / FACTS_FILE, FORMAT_VERSION, verify=True)
    bundles = {name: load_bundle(folder / f"{name}.safetensors") for name in facts["files"]}
    for bundle in bundles.values():
        if custom := bundle.facts.get("custom"):
            require_own_trunk(custom, folder, trunk)
    for name, sha256 in facts.get("sha256", {"weights": facts["weights_sha256"]}).items():
        if bundles[name].sha256() != sha256:
            cause = f"it is not the one that was exported with {FACTS_FILE}"
            raise Damaged(folder / f"{name}.safetensors", cause, " Export the policy again.")
    if "spaces" in facts:
        return GymPolicy(Spaces.from_tree(facts["spaces"]), bundles, seed)
    return RobotPolicy(validated(TaskSettings, facts["task"], "task"), bundles, seed)
