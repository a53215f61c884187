"""Inference. The actor, `eval` and an exported policy all act through `Policy`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from robot_rl.agents import gripper, gripper_dqn, residual
from robot_rl.agents.action_noise import ActionNoise
from robot_rl.agents.base_policy.encoder import BasePolicyEncoder
from robot_rl.agents.encoders import Encoder, PoolingEncoder, StateEncoder
from robot_rl.agents.goal.encoder import GoalEncoder
from robot_rl.agents.networks import Params, squashed_gaussian
from robot_rl.agents.plugins import NO_PLUGINS, AgentPlugins
from robot_rl.core.actions import state_key
from robot_rl.core.episode import Direction, Observation
from robot_rl.core.errors import Damaged, InputError, RobotRlError, unknown
from robot_rl.core.files import read_json
from robot_rl.core.geometry import Pose
from robot_rl.core.state_dict import StateDict, by_direction, under
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.plugin_trust import require_own_class
from robot_rl.settings.plugins import FOR_ACTING
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.validation import validated
from robot_rl.vision.live_features import LiveFeatures

if TYPE_CHECKING:
    from robot_rl.agents.base_policy.frozen import FrozenBase
    from robot_rl.envs.gym_spaces import Spaces

FORMAT_VERSION, METADATA_FILE, BASE_FOLDER = 1, "policy.json", "base"
_sample = jax.jit(lambda actor, vector, noise: squashed_gaussian(actor, vector, noise)[0])
_add_residual = jax.jit(residual.act)
# Outside training, as a fraction of the exploration noise. In full it spoils a timed motion.
_WRENCH_NOISE = 0.4
# From here on the clone works the gripper. A corrected base policy may never think it is in place.
_GRIPPER_TRUST = 0.5


class _Networks(NamedTuple):
    encoder: Encoder
    residual: Params
    actor: Params  # SAC's or BC's.
    custom_actor: Params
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
        plugins: AgentPlugins = NO_PLUGINS,
        explores: bool = False,
        base: "FrozenBase | None" = None,
    ) -> None:
        self._plugins, self._base = plugins, base
        self.base_action: np.ndarray | None = None
        has_wrenches = isinstance(task, TaskSettings) and task.wrench
        self._noise_scale = _WRENCH_NOISE if has_wrenches and not explores else 1.0
        self._task, self._features, self._rng, self.version = task, features, rng, version
        self._networks = {way: self._load(own) for way, own in by_direction(weights).items()}
        self.reset()

    def reset(self, direction: Direction = "forward") -> None:
        """Call it before each episode: a robot's policy remembers the previous pose."""
        if direction not in self._networks:
            raise unknown("direction", direction, self._networks)
        self._direction = direction
        self._poses_before: tuple[Pose, ...] = ()
        self._noise = ActionNoise()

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
        if self._base:
            self._base.observe(observation)
        if isinstance(task, TaskSettings) and not task.wrench:
            positions_m = np.array([pose.position_m for pose in observation.tool_poses])
            self._noise.follow(positions_m, task.step_m)
        vector = networks.encoder.encode_step(observation, self._features)
        if networks.pooling:
            from robot_rl.agents.pooling import embedded

            vector = np.asarray(embedded(networks.pooling, vector))
        size = (
            len(task.layout.motion_columns) if isinstance(task, TaskSettings) else task.action_size
        )
        samples = is_robot if sample is None else sample
        noise = self._rng.normal(0, self._noise_scale, size) if samples else np.zeros(size)
        if self._base:
            return self._corrected_base_action(networks, vector, noise.astype(np.float32))
        action = self._finite_action(networks, vector, noise.astype(np.float32))
        if not isinstance(task, TaskSettings):
            return task.to_env(action)
        if not (grippers := len(task.layout.gripper_arms)):
            return action
        motions = np.zeros_like(action) if gripper.fingers_move(vector, grippers) else action
        if isinstance(networks.encoder, BasePolicyEncoder):
            return task.layout.joined(motions, networks.encoder.gripper_commands(vector))
        values = gripper_dqn.q_values(networks.gripper_dqn, networks.encoder.gripper_inputs(vector))
        return task.layout.joined(
            motions, gripper.action_table(grippers)[np.argmax(np.asarray(values))]
        )

    def replan(self) -> None:
        """Makes a frozen base policy drop the rest of its action chunk."""
        if self._base:
            self._base.replan()

    def _corrected_base_action(
        self, networks: _Networks, vector: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        encoder, task = networks.encoder, self._task
        assert self._base and isinstance(encoder, BasePolicyEncoder)
        assert isinstance(task, TaskSettings)
        layout = task.layout
        if (base := self._base.action()) is None:
            self.base_action = np.full(layout.size, np.nan)
            return np.zeros(layout.size, np.float32)
        self.base_action, grips = base, base[layout.gripper_columns]
        motions = self._finite_action(networks, encoder.on_frozen_base(vector, base), noise)
        if len(grips) and encoder.statistics["trust"][0] > _GRIPPER_TRUST:
            grips = encoder.gripper_commands(vector)
        return layout.joined(encoder.near_base(motions, base[layout.motion_columns]), grips)

    def _finite_action(
        self, networks: _Networks, vector: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        if not np.isfinite(action := self._continuous_action(networks, vector, noise)).all():
            raise RobotRlError(
                "the policy's action is not finite, so it is not sent. The largest number in its "
                f"observation is {np.abs(vector).max():.2g}."
            )
        return action

    def _continuous_action(
        self, networks: _Networks, vector: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        if networks.actor:
            return np.asarray(_sample(networks.actor, vector, noise))
        if networks.custom_actor:
            action = np.asarray(
                self._plugins.custom.act(networks.custom_actor, vector, noise), "f4"
            )
            if action.shape != noise.shape:
                raise InputError(
                    f"agent.custom: act() must return shape {noise.shape}, not {action.shape}."
                )
            return np.where(np.isfinite(action), action.clip(-1, 1), np.nan)
        assert isinstance(networks.encoder, BasePolicyEncoder)
        scales, _ = residual.scales_and_base(vector, len(noise))
        noise = self._noise.shaped(noise, scales, networks.encoder.statistics["noise"])
        return np.asarray(_add_residual(networks.residual, vector, noise))

    @property
    def encoder(self) -> Encoder:
        """That of the direction which `reset` was given."""
        return self._networks[self._direction].encoder

    @property
    def _reads_absolute_poses(self) -> bool:
        return isinstance(self.encoder, BasePolicyEncoder)

    def _load(self, weights: StateDict) -> _Networks:
        task, arrays, learned = self._task, weights.arrays, under("head", weights.arrays)
        actor, pooling, dqn = (under(name, arrays) for name in ("actor", "pooling", "grip/critic"))
        custom_actor = under("custom/actor", arrays)
        for name, own in (("custom", custom_actor), ("encoder", under("base/encoder", learned))):
            if own and not getattr(self._plugins, name):
                raise InputError(f"these weights were trained with agent.{name}. Name it here too.")
        if ("statistics/trust" in learned) != bool(self._base):
            raise InputError("the weights and base.path or base.custom go together, or not at all.")
        encoder: Encoder
        if under("base", learned):
            fields = task if isinstance(task, TaskSettings) else task.field_sizes
            encoder = BasePolicyEncoder(fields, jax.device_put(learned), self._plugins)
        elif not isinstance(task, TaskSettings):
            from robot_rl.agents.gym_encoder import GymEncoder

            encoder = GymEncoder(task.field_sizes, 0, learned)
        elif learned:
            encoder = GoalEncoder(task, jax.device_put(learned))
        else:
            encoder = PoolingEncoder(task) if pooling else StateEncoder(task)
        correction, pooling = jax.device_put((under("residual", arrays), pooling))
        return _Networks(encoder, correction, actor, custom_actor, pooling, dqn)

    def _read(self, observation: Any) -> Observation:
        """Checks an environment's observation, which for a robot is `RobotEnv`'s."""
        task = self._task
        if not isinstance(task, TaskSettings):
            return task.read(observation)
        frames = dict.fromkeys(task.cameras, (task.image_size_px, task.image_size_px, 3))
        images = _checked(observation, "images", frames, "u1")
        state = _checked(observation, "state", {n: (s,) for n, s in task.state_sizes.items()}, "f4")
        needs_poses = task.layout.gripper_arms or self._reads_absolute_poses
        if "tool_poses" in observation or needs_poses:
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
    encoder: str | None = None,
    agent: str | None = None,
    base: str | None = None,
    realtime: bool = False,
) -> Policy:
    """Loads a folder from `robot-rl export format=policy`. `seed` seeds its sampling.

    `trunk`, `encoder`, `agent` and `base` each name a `module.Class` that the policy may build, as
    its `vision.trunk`, `agent.encoder`, `agent.custom` and `base.custom`. In `realtime`, `act` does
    not wait for a frozen base policy that is late.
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
            require_own_class(custom, folder, "trunk", trunk)
    own = {name: metadata.get("plugins", {}).get(name) for name in FOR_ACTING}
    for name, argument, named in (("encoder", "encoder", encoder), ("custom", "agent", agent)):
        if plugin := own[name]:
            require_own_class(plugin, folder, argument, named)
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
    rng, frozen = np.random.default_rng(seed), None
    if "base" in metadata and isinstance(task, TaskSettings):
        frozen = _open_base(folder, metadata["base"], task, base, realtime)
    plugins = AgentPlugins.build(own)
    return Policy(task, models["weights"], features, rng, plugins=plugins, base=frozen)


def _open_base(
    folder: Path, tree: dict, task: TaskSettings, named: str | None, realtime: bool
) -> "FrozenBase":
    from robot_rl.agents.base_policy.frozen import FrozenBase
    from robot_rl.settings.schema.base import BaseSettings

    if tree["custom"]:
        require_own_class(tree["custom"], folder, "base", named)
    path = None if tree["custom"] else str(folder.absolute() / BASE_FOLDER)
    return FrozenBase(validated(BaseSettings, tree | {"path": path}, "base"), task, realtime)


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
