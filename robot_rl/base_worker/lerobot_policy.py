"""A LeRobot checkpoint, such as ACT's, as a base policy."""

from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.core.extras import require_lerobot
from robot_rl.core.state_dict import Arrays, under
from robot_rl.data.external.columns import ACTION, CAMERAS, STATE
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.task import TaskSettings


class LeRobotPolicy:
    def __init__(
        self, folder: Path, settings: BaseSettings, task: TaskSettings, example: Arrays
    ) -> None:
        require_lerobot("a LeRobot checkpoint as base.path")
        from lerobot.configs.policies import PreTrainedConfig
        from lerobot.policies.factory import get_policy_class, make_pre_post_processors

        self._stride, self._instruction = _stride(settings, task), settings.instruction
        self._config = config = PreTrainedConfig.from_pretrained(folder, trust_remote_code=False)
        names = [key.removeprefix(CAMERAS) for key in config.image_features]
        self._cameras = {name: settings.cameras.get(name, name) for name in names}
        self._require_inputs(settings, example)
        if hasattr(config, "pretrained_backbone_weights"):  # It would download what it overwrites.
            config.pretrained_backbone_weights = None
        kind = get_policy_class(config.type)
        self._policy = kind.from_pretrained(folder, config=config, strict=True)
        self._before, self._after = make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": config.device}}
        )

    def chunk(self, observation: Arrays) -> np.ndarray:
        from lerobot.policies.utils import prepare_observation_for_inference

        frames = under("images", observation)
        batch: Any = {CAMERAS + its: frames[ours].copy() for its, ours in self._cameras.items()}
        batch[STATE] = observation["state"].astype(np.float32)
        batch = prepare_observation_for_inference(batch, self._config.device, self._instruction)
        actions = self._after(self._policy.predict_action_chunk(self._before(batch)))
        actions = actions[0, : getattr(self._config, "n_action_steps", None)].float().cpu().numpy()
        return actions[min(self._stride, len(actions)) - 1 :: self._stride]

    def _require_inputs(self, settings: BaseSettings, example: Arrays) -> None:
        config, frames = self._config, under("images", example)
        if config.n_obs_steps != 1:
            raise InputError(
                f"the base policy reads {config.n_obs_steps} observations at a time, and only one "
                "is passed on. Wrap it in a class that keeps the others, and name that base.custom."
            )
        features = config.input_features | config.output_features
        if others := features.keys() - {STATE, ACTION, *config.image_features}:
            raise InputError(f"the base policy needs {min(others)}, which the rig does not give.")
        for its, ours in self._cameras.items():
            if ours not in frames:
                raise InputError(
                    f"the base policy needs the camera {ours}, and there is only: "
                    f"{', '.join(frames) or 'none'}. Say which to use, as base.cameras.{its}=NAME."
                )
            if (size := tuple(features[CAMERAS + its].shape[1:])) != frames[ours].shape[:2]:
                raise InputError(
                    f"the base policy's camera {its} had a height and width of {size}, and {ours} "
                    f"has {frames[ours].shape[:2]}.{_other_kind(settings)}"
                )
        if STATE in features and features[STATE].shape[0] != len(example["state"]):
            raise InputError(
                f"the base policy's state has {features[STATE].shape[0]} numbers, and here it has "
                f"{len(example['state'])}.{_other_kind(settings)}"
            )


def _other_kind(settings: BaseSettings) -> str:
    advice = " If it was trained on a LeRobot robot's own recording, give base.actions=joints."
    return advice if settings.actions == "steps" else ""


def _stride(settings: BaseSettings, task: TaskSettings) -> int:
    """Joint positions are absolute, so a faster policy's can be thinned out. Steps cannot."""
    if settings.control_hz is None:
        raise InputError(
            "a LeRobot checkpoint does not say at what rate it acts. Give its data set's fps as "
            "base.control_hz."
        )
    stride = settings.control_hz / task.control_hz
    if stride != 1 and not (settings.actions == "joints" and stride.is_integer()):
        raise InputError(
            f"the base policy acts at {settings.control_hz:g} Hz (base.control_hz), and "
            f"task.control_hz is {task.control_hz:g}. Change the task's."
        )
    return int(stride)
