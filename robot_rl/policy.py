"""Inference. The actor, `eval` and an exported policy all act through `Policy`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from robot_rl.agents import gripper, gripper_dqn
from robot_rl.agents.encoders import Encoder, PoolingEncoder, StateEncoder
from robot_rl.agents.goal.encoder import GoalEncoder
from robot_rl.agents.networks import Params, squashed_gaussian
from robot_rl.agents.pooling import embedded
from robot_rl.core.actions import state_key
from robot_rl.core.episode import Direction, Observation
from robot_rl.core.errors import Damaged, InputError, RobotRlError, unknown
from robot_rl.core.files import read_json
from robot_rl.core.geometry import Pose
from robot_rl.core.state_dict import StateDict, by_direction, under
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.plugin_trust import require_own_backbone
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.validation import validated
from robot_rl.vision.live_features import LiveFeatures

if TYPE_CHECKING:
    from robot_rl.envs.gym_spaces import Spaces

FORMAT_VERSION, METADATA_FILE = 1, "policy.json"
_sample = jax.jit(lambda actor, vector, noise: squashed_gaussian(actor, vector, noise)[0])


class _Networks(NamedTuple):
    encoder: Encoder
    actor: Params
    pooling: Params
    gripper_dqn: Params


class Policy:
    def __init__(
        self,
        task: "TaskSettings | Spaces",
        weights: StateDict,
        features: LiveFeatures,
        rng: np.random.Generator,
        version: int = 0,
    ) -> None:
        self._task, self._features, self._rng, self.version = task, features, rng, version
        self._networks = {way: self._load(own) for way, own in by_direction(weights).items()}
        self.reset()

    def reset(self, direction: Direction = "forward") -> None:
        """Call it before each episode: a robot's policy remembers the previous pose."""
        if direction not in self._networks:
            raise unknown("direction", direction, self._networks)
        self._direction = direction
        self._poses_before: tuple[Pose, ...] = ()

    def act(self, observation: Any, sample: bool | None = None) -> np.ndarray:
        """The environment's action for its observation.

        By default a robot's policy samples, since the noise finds a hole that the cameras just
        miss, and a Gymnasium policy takes its most likely action.
        """
        task = self._task
        if not isinstance(observation, Observation):
            self._features.take()  # Nobody else wants the earlier ones.
            observation = self._read(observation)
        networks, is_robot = self._networks[observation.direction], isinstance(task, TaskSettings)
        vector = networks.encoder.encode_step(observation, self._features)
        if networks.pooling:
            vector = np.asarray(embedded(networks.pooling, vector))
        size = (
            len(task.layout.motion_columns) if isinstance(task, TaskSettings) else task.action_size
        )
        samples = is_robot if sample is None else sample
        noise = self._rng.normal(size=size) if samples else np.zeros(size)
        action = np.asarray(_sample(networks.actor, vector, noise.astype(np.float32)))
        if not np.isfinite(action).all():
            raise RobotRlError(
                "the policy's action is not finite, so it is not sent. The largest number in its "
                f"observation is {np.abs(vector).max():.2g}."
            )
        if not isinstance(task, TaskSettings):
            return task.to_env(action)
        if not (grippers := len(task.layout.gripper_arms)):
            return action
        values = gripper_dqn.q_values(networks.gripper_dqn, networks.encoder.gripper_inputs(vector))
        motions = np.zeros_like(action) if gripper.fingers_move(vector, grippers) else action
        return task.layout.joined(
            motions, gripper.action_table(grippers)[np.argmax(np.asarray(values))]
        )

    def _load(self, weights: StateDict) -> _Networks:
        task, arrays, learned = self._task, weights.arrays, under("head", weights.arrays)
        actor, pooling, dqn = (under(name, arrays) for name in ("actor", "pooling", "grip/critic"))
        encoder: Encoder
        if not isinstance(task, TaskSettings):
            from robot_rl.agents.gym_encoder import GymEncoder

            encoder = GymEncoder(task.field_sizes, 0, learned)
        elif learned:
            encoder = GoalEncoder(task, jax.device_put(learned))
        else:
            encoder = PoolingEncoder(task) if pooling else StateEncoder(task)
        return _Networks(encoder, actor, pooling and jax.device_put(pooling), dqn)

    def _read(self, observation: Any) -> Observation:
        """Checks an environment's observation, which for a robot is `RobotEnv`'s."""
        task = self._task
        if not isinstance(task, TaskSettings):
            return task.read(observation)
        frames = dict.fromkeys(task.cameras, (task.image_size_px, task.image_size_px, 3))
        images = _checked(observation, "images", frames, "u1")
        state = _checked(observation, "state", {n: (s,) for n, s in task.state_sizes.items()}, "f4")
        if "tool_poses" in observation or task.layout.gripper_arms:
            rows = _checked({"": observation}, "", {"tool_poses": (len(task.arms), 7)}, "f8")
            poses = tuple(map(Pose.from_array, rows["tool_poses"]))
        else:  # With no gripper only the change in pose matters, and the state tells that.
            names = "position_m", "rotation_rad"
            poses = tuple(
                reset.start.moved(np.hstack([state[state_key(arm, name)] for name in names]))
                for arm, reset in enumerate(task.starts(self._direction))
            )
        before, self._poses_before = self._poses_before, poses
        return Observation(images, {}, state, poses, {}, self._direction, before)


def load_policy(
    path: str | os.PathLike[str],
    seed: int | np.random.Generator | None = None,
    *,
    trunk: str | None = None,
) -> Policy:
    """Loads a folder from `robot-rl export format=policy`. `seed` seeds its sampling.

    `trunk` names the `module.Class` that the policy may build as its backbone.
    """
    folder = Path(path).expanduser()
    if not (folder / METADATA_FILE).is_file():
        raise InputError(
            f"{folder} holds no {METADATA_FILE}. Make such a folder with "
            "`robot-rl export run=RUN format=policy to=FOLDER`."
        )
    metadata = read_json(folder / METADATA_FILE, FORMAT_VERSION, verify=True)
    models = {name: load_state_dict(folder / f"{name}.safetensors") for name in metadata["files"]}
    for model in models.values():
        if custom := model.metadata.get("custom"):
            require_own_backbone(custom, folder, trunk)
    for name, sha256 in metadata.get("sha256", {"weights": metadata["weights_sha256"]}).items():
        if models[name].sha256() != sha256:
            cause = f"it is not the one that was exported with {METADATA_FILE}"
            raise Damaged(folder / f"{name}.safetensors", cause, " Export the policy again.")
    task: TaskSettings | Spaces
    if "spaces" in metadata:
        from robot_rl.envs import gym_spaces

        task = gym_spaces.Spaces.from_tree(metadata["spaces"])
    else:
        task = validated(TaskSettings, metadata["task"], "task")
    features = LiveFeatures(
        task.cameras, models.get("trunk"), models.get("encoder"), lambda: models["whole_trunk"]
    )
    return Policy(task, models["weights"], features, np.random.default_rng(seed))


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
