"""The default encoder. It runs the base policy, whose action the residual policy then corrects."""

from collections.abc import Mapping

import numpy as np

from robot_rl.agents import gripper
from robot_rl.agents.base_policy import keypoints
from robot_rl.agents.base_policy.network import Network, Prediction
from robot_rl.agents.encoders import STATE_UNITS, Encoder, State, places
from robot_rl.agents.goal.encoder import GoalEncoder
from robot_rl.agents.plugins import AgentPlugins
from robot_rl.core.actions import CLOSE, OPEN, state_key
from robot_rl.core.episode import GRIPPER_FIELDS, STAGES_FIELD, Episode
from robot_rl.core.state_dict import Arrays, prefixed, under
from robot_rl.settings.schema.task import TaskSettings

_MAX_DEVIATIONS = 5.0
# Noise grows with the action, as a person's does. So RL can try other speeds where the tool
# travels, and the tool stays steady where it is careful.
_NOISE_PER_ACTION = 0.2
# The frames just before a gripper command look like the one with it, so even odds come too late.
_TOGGLE_ODDS = 0.7
_FELT = "rotation_rad", "force_n", "torque_nm"
_VELOCITIES = "velocity_m_s", "angular_velocity_rad_s"
_WRENCH_SPEEDS = 5  # Wrenches move the tool about this many times as fast as steps do.


class BasePolicyEncoder(Encoder):
    """A vector holds the state, what the base policy sees, and last its noise scales and action."""

    _has_acted = False

    def __init__(
        self, task: TaskSettings | Mapping[str, int], arrays: Arrays, plugins: AgentPlugins
    ) -> None:
        """For Gymnasium, `task` is the size of each of the observation's fields."""
        self._task, self.params = task, under("base", arrays)
        self.statistics = {name: np.asarray(a) for name, a in under("statistics", arrays).items()}
        self.step_weights = under("step_weights", arrays)
        self.goal: GoalEncoder | None = None
        self._arms, self._grippers = range(0), 0
        if isinstance(task, TaskSettings):
            self._arms, self._grippers = task.layout.arms, len(task.layout.gripper_arms)
            heads = under("goal", arrays)
            self.goal = GoalEncoder(task, heads, reads_places=True) if heads else None
        self.network = Network(self._grippers, plugins)

    @property
    def size(self) -> int:
        inputs, velocities = len(self.params["weight0"]), 3 * len(_VELOCITIES) * len(self._arms)
        return inputs + velocities + self._grippers + 2 * len(self.statistics["noise"])

    def vectors(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        if self.goal and len(features) == 1 and not self._has_acted:
            self.goal.compile(state, tool_poses, features)
            self._has_acted = True
        states = self.states(state, tool_poses, features)
        embedding, next_actions, logits = self.predict(features, states)
        actions = next_actions[:, 0].clip(-1, 1)
        toggles = np.tanh((logits - np.log(_TOGGLE_ODDS)) / 2)
        # Only for RL. Cloning would learn to repeat its own velocity, and ignore the images.
        columns = [
            states,
            *self._velocities(state),
            embedding,
            toggles,
            self._noise(actions),
            actions,
        ]
        return np.hstack(columns, dtype=np.float32)

    def encode(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        vectors, base = super().encode(episode, features), episode.base_actions
        if base is None or not self.corrects_frozen_base:
            return vectors
        return self.on_frozen_base(vectors, np.vstack([base, base[-1]]))

    @property
    def corrects_frozen_base(self) -> bool:
        return "trust" in self.statistics

    @property
    def metrics(self) -> dict[str, float]:
        return {"trust": float(self.statistics["trust"][0])} if self.corrects_frozen_base else {}

    def on_frozen_base(self, vectors: np.ndarray, base_actions: np.ndarray) -> np.ndarray:
        """The vectors with the corrected base action in place of the clone's. See `trust.py`."""
        assert isinstance(self._task, TaskSettings)
        base = base_actions[..., self._task.layout.motion_columns]
        size, waits = base.shape[-1], gripper.fingers_move(vectors, self._grippers)
        clone = vectors[..., -size:] * ~waits[..., None]
        actions = self.near_base(base + self.statistics["trust"] * (clone - base), base)
        actions = np.where(np.isnan(base), clone, actions)
        columns = [vectors[..., : -2 * size], self._noise(actions), actions]
        return np.concatenate(columns, axis=-1, dtype=np.float32)

    def near_base(self, motions: np.ndarray, base: np.ndarray) -> np.ndarray:
        bound = self.statistics["max_correction"]
        return motions.clip(base - bound, base + bound)

    def states(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The base policy's inputs, beside the images. The grippers' fields come first."""
        task = self._task
        if not isinstance(task, TaskSettings):
            fields = np.hstack([np.empty((len(features), 0)), *(state[name] for name in task)])
            scaled = (fields - self.statistics["mean"]) / self.statistics["deviation"]
            return scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS).astype(np.float32)
        with_gripper = task.layout.gripper_arms
        columns = [state[state_key(arm, name)] for arm in with_gripper for name in GRIPPER_FIELDS]
        columns.append(places(task, tool_poses[-len(features) :]))
        columns += [_scaled(state, arm, name) for arm in self._arms for name in _FELT]
        # What a wrench should be depends on the motion that the tool already has.
        columns += self._velocities(state) if task.wrench else []
        columns += [state[STAGES_FIELD]] if task.reward.stages else []
        if self.goal:
            offsets = self.goal.offsets(self.goal.vectors(state, tool_poses, features))
            offsets = task.layout.chosen(offsets)
            columns += [offsets, np.tanh(self.statistics["magnification"] * offsets)]
        return np.hstack(columns, dtype=np.float32)

    def predict(self, features: np.ndarray, states: np.ndarray) -> Prediction:
        return self.network.predict(self.params, self.statistics.get("mean_map"), features, states)

    def keypoints(self, episode: Episode, features: np.ndarray) -> np.ndarray | None:
        """Its own, or with none, the goal-pose regressor's."""
        if "detectors" not in self.params:
            return self.goal.keypoints(episode, features) if self.goal else None
        states = self.states(episode.state, episode.tool_poses, features)
        return keypoints.in_embedding(self.params, self.predict(features, states).embedding)

    def gripper_commands(self, vector: np.ndarray) -> np.ndarray:
        toggles = vector[: -2 * len(self.statistics["noise"])][-self._grippers :] > 0
        is_closed = vector[1 : 3 * self._grippers : 3] > 0
        is_ready = ~gripper.fingers_move(vector, self._grippers)
        return (toggles & is_ready) * np.where(is_closed, OPEN, CLOSE)

    def to_arrays(self) -> Arrays:
        goal = prefixed("goal", self.goal.to_arrays()) if self.goal else {}
        own = prefixed("base", self.params) | prefixed("statistics", self.statistics)
        return own | goal | prefixed("step_weights", self.step_weights)

    def _noise(self, actions: np.ndarray) -> np.ndarray:
        return self.statistics["noise"] + _NOISE_PER_ACTION * np.abs(actions)

    def _velocities(self, state: State) -> list[np.ndarray]:
        is_fast = isinstance(self._task, TaskSettings) and self._task.wrench
        unit = _WRENCH_SPEEDS if is_fast else 1
        return [_scaled(state, arm, name) / unit for arm in self._arms for name in _VELOCITIES]


def _scaled(state: State, arm: int, name: str) -> np.ndarray:
    return state[state_key(arm, name)] / STATE_UNITS[name]
