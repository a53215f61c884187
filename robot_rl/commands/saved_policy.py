"""A policy as one folder, which needs neither its run nor the internet."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.agents.policy import NeuralPolicy
from robot_rl.commands.gym.policy import Inputs, choose
from robot_rl.commands.gym.spaces import Spaces
from robot_rl.commands.gym.world import open_world
from robot_rl.commands.trials import policy_weights
from robot_rl.core.actions import state_key
from robot_rl.core.episode import Direction, Observation
from robot_rl.core.errors import InputError, unknown
from robot_rl.core.files import write_checksummed_json
from robot_rl.core.geometry import Pose
from robot_rl.core.state_dict import StateDict, by_direction, under
from robot_rl.data.checkpoints import require_checkpoints, total_updates
from robot_rl.data.run_directory import RunDirectory, versions
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.features import backbone_maps, stacked
from robot_rl.vision.pretrained import load_backbone, require_same_backbone

FORMAT_VERSION, METADATA_FILE = 1, "policy.json"


def save_policy(run: RunDirectory, settings: AnySettings, best: bool, to: Path) -> dict[str, Any]:
    checkpoints = require_checkpoints(run, best)
    state_dicts, metadata = (
        {"weights": policy_weights(checkpoints)},
        {"task": as_tree(settings.task)},
    )
    if isinstance(settings, GymSettings):
        with open_world(run, settings.task) as world:
            metadata["spaces"] = dataclasses.asdict(world.spaces)
    elif settings.agent.sees_by("pooling"):
        state_dicts["whole_trunk"] = load_backbone(settings.vision, stages=4)
    if run.encoder_file.exists():
        state_dicts |= {
            "trunk": load_backbone(settings.vision),
            "encoder": load_state_dict(run.encoder_file),
        }
        require_same_backbone(state_dicts["trunk"], state_dicts["encoder"])
    for name, state_dict in state_dicts.items():
        save_state_dict(to / f"{name}.safetensors", state_dict)
    result = {
        "updates": total_updates(checkpoints),
        "weights_sha256": state_dicts["weights"].sha256(),
    }
    sha256 = {name: state_dict.sha256() for name, state_dict in state_dicts.items()}
    more = {"files": list(state_dicts), "sha256": sha256, "versions": versions()}
    write_checksummed_json(to / METADATA_FILE, result | more | metadata, FORMAT_VERSION)
    return result


class GymPolicy:
    def __init__(self, spaces: Spaces, state_dicts: Mapping[str, StateDict], seed: Any) -> None:
        self._inputs = Inputs(spaces, state_dicts.get("trunk"), state_dicts.get("encoder"))
        self._actor = under("actor", state_dicts["weights"].arrays)
        self._spaces, self._rng = spaces, np.random.default_rng(seed)

    def reset(self) -> None:
        """It remembers nothing between steps."""

    def act(self, observation: Any, sample: bool = False) -> np.ndarray:
        """From the environment's observation to its action. By default as in `eval`."""
        row = self._inputs.row(*self._spaces.read(observation))
        return choose(self._actor, self._spaces, row, self._rng if sample else None)


class RobotPolicy:
    def __init__(self, task: TaskSettings, state_dicts: Mapping[str, StateDict], seed: Any) -> None:
        weights, whole = by_direction(state_dicts["weights"]), state_dicts.get("whole_trunk")
        self._networks = {way: NeuralPolicy(task, own) for way, own in weights.items()}
        self._encode = Encoder(state_dicts["trunk"], state_dicts["encoder"])
        self._maps = backbone_maps(whole) if whole else None
        self._task, self._rng = task, np.random.default_rng(seed)
        self.reset()

    def reset(self, direction: Direction = "forward") -> None:
        """Before each episode: it remembers the pose of a step ago."""
        if direction not in self._networks:
            raise unknown("direction", direction, self._networks)
        self._direction = direction
        self._before: tuple[Pose, ...] = ()

    def act(self, observation: Mapping[str, Any], sample: bool = True) -> np.ndarray:
        """From `RobotEnv`'s observation to its action. By default as in `eval`."""
        task = self._task
        frame = (task.image_size_px, task.image_size_px, 3)
        images = _checked(observation, "images", dict.fromkeys(task.cameras, frame), "u1")
        sizes = {name: (size,) for name, size in task.state_sizes.items()}
        state = _checked(observation, "state", sizes, "f4")
        poses = self._poses(observation, state)
        seen = Observation(images, {}, state, poses, tool_poses_before=self._before)
        self._before, frames = poses, stacked(images, task.cameras)
        maps, rng = self._maps(frames) if self._maps else None, self._rng if sample else None
        return self._networks[self._direction].act(seen, self._encode(frames), rng, maps)

    def _poses(self, observation: Mapping[str, Any], state: dict) -> tuple[Pose, ...]:
        """With no gripper only their change matters, which the state tells too."""
        task = self._task
        if "tool_poses" in observation or task.layout.gripper_arms:
            shape = {"tool_poses": (len(task.arms), 7)}
            rows = _checked({"": observation}, "", shape, "f8")["tool_poses"]
            return tuple(map(Pose.from_array, rows))
        names = "position_m", "rotation_rad"
        return tuple(
            reset.start.moved(np.hstack([state[state_key(arm, name)] for name in names]))
            for arm, reset in enumerate(task.starts(self._direction))
        )


def _checked(
    observation: Mapping[str, Any], group: str, shapes: Mapping[str, tuple], dtype: str
) -> dict[str, np.ndarray]:
    found = {}
    for name, shape in shapes.items():
        array = np.asarray(observation.get(group, {}).get(name))
        is_right = array.dtype == np.uint8 if dtype == "u1" else array.dtype.kind in "biuf"
        if array.shape != shape or not is_right or not np.isfinite(array).all():
            key = "".join(f"[{part!r}]" for part in (group, name) if part)
            raise InputError(f"observation{key} must be finite {np.dtype(dtype)} of shape {shape}.")
        found[name] = array.astype(dtype)
    return found
