"""The settings that ship in configs/, composed by Hydra."""

import copy
import functools
from typing import Any

import hydra
from omegaconf import OmegaConf

from robot_rl.core.errors import InputError, unknown
from robot_rl.settings.schema.gym import GYM
from robot_rl.settings.schema.types import CONFIGS


def choices(group: str, is_gym: bool = False) -> list[str]:
    folder = "gym/agent" if is_gym and group == "agent" else group
    files = (CONFIGS / folder).glob("*.yaml")
    return sorted(file.stem for file in files) + [GYM] * (group == "task")


def defaults(is_gym: bool = False) -> dict[str, Any]:
    return copy.deepcopy(_composed(is_gym))


def section(group: str, name: str, is_gym: bool = False) -> dict[str, Any]:
    if is_gym and group in ("rig", "operator"):
        raise InputError(f"task=gym takes no {group}. Its keys are in configs/gym.")
    is_own = is_gym and group == "agent"
    if name not in (names := choices(group, is_gym)):
        raise unknown(f"{group} for task=gym" if is_own else group, name, names)
    tree = _composed(True) if name == GYM else _composed(is_own, f"{group}={name}")
    return copy.deepcopy(tree[group])


@functools.cache
def _composed(is_gym: bool, *group_choices: str) -> Any:
    module = "robot_rl.configs.gym" if is_gym else "robot_rl.configs"
    with hydra.initialize_config_module(module, version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", list(group_choices)), resolve=True)
