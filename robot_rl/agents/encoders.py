"""Encoders turn state and image features into the observation vectors that the agent sees.

`Encoder` is the interface. The trainer and the policy use nothing else of them.
"""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from robot_rl.agents import gripper
from robot_rl.agents.gripper_dqn import Inputs
from robot_rl.core.actions import state_key
from robot_rl.core.episode import GRIPPER_FIELDS, STAGES_FIELD, Episode, Observation
from robot_rl.core.state_dict import Arrays

if TYPE_CHECKING:
    from robot_rl.agents.replay_buffer import Batch
    from robot_rl.settings.schema.task import TaskSettings
    from robot_rl.vision.live_features import LiveFeatures

State = Mapping[str, np.ndarray]
POSITION_UNIT_M = 0.05
# Typical sizes, which bring each field to about ±1.
STATE_UNITS = {
    "position_m": POSITION_UNIT_M,
    "rotation_rad": 0.15,
    "velocity_m_s": 0.05,
    "angular_velocity_rad_s": 0.25,
    "force_n": 10.0,
    "torque_nm": 1.0,
}


def places(task: "TaskSettings", tool_poses: np.ndarray) -> np.ndarray:
    """Each tool's position from its nominal start, in `POSITION_UNIT_M`s."""
    positions_m = tool_poses.reshape(len(tool_poses), -1, 7)[..., :3]
    offsets_m = positions_m - [arm.reset.position_m for arm in task.arms]
    return (offsets_m / POSITION_UNIT_M).reshape(len(tool_poses), -1).astype(np.float32)


class Encoder(abc.ABC):
    maps_shape: tuple[int, int, int] | None = None  # Of feature maps that follow the vector.
    fitted_at_steps = 0
    report: str | None = None  # For the user: how well `fit` did on held-out demonstrations.
    learns_from_interventions = False  # If so, `fit` and `refit` get those episodes as well.
    step_weights: Arrays = {}  # noqa: RUF012  # By episode id, from `fit_offline`.
    error_m: float | None = None  # Of its goal predictions on held-out episodes, if it makes any.

    @property
    @abc.abstractmethod
    def size(self) -> int: ...

    @abc.abstractmethod
    def vectors(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        """A vector for each frame. `tool_poses` may begin with the pose before the first frame."""

    def encode(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        """What the replay buffer stores for each of the episode's frames."""
        return self.vectors(episode.state, episode.tool_poses, features)

    def encode_step(self, observation: Observation, features: "LiveFeatures") -> np.ndarray:
        """What the policy network gets for one live observation."""
        state = {name: values[None] for name, values in observation.state.items()}
        both = observation.tool_poses_before or observation.tool_poses, observation.tool_poses
        poses = np.array([[pose.as_array() for pose in arms] for arms in both]).reshape(2, -1)
        return self.vectors(state, poses, features(observation)[None])[0]

    def keypoints(self, episode: Episode, features: np.ndarray) -> np.ndarray | None:
        """Where it looks, if it has keypoints: (frames, cameras, keypoints, 2), each within ±1."""
        return None

    @property
    def metrics(self) -> dict[str, float]:
        return {}

    def prepare(self, batches: "Batch", rng: np.random.Generator) -> "Batch":
        """Turns a sample of the replay buffer into what the update gets."""
        return batches

    def gripper_inputs(self, vectors: np.ndarray) -> Inputs:
        raise NotImplementedError("it is for a task with no discrete gripper")

    def fit(self, successes: Callable[[], Sequence[Episode]]) -> None:  # noqa: B027
        """Learns from the successful demonstrations, before training begins."""

    def fit_offline(self, episodes: Sequence[Episode]) -> None:
        """After `fit`, learns from episodes of any quality."""
        raise NotImplementedError("it is for the base policy")

    def refit(self, steps: int, successes: Callable[[], Sequence[Episode]]) -> bool:
        """Learns further, if that is due. True means that stored vectors are out of date."""
        return False

    def to_arrays(self) -> Arrays:
        """What it has learned, for checkpoints and the actor."""
        return {}


class StateEncoder(Encoder):
    """A robot's proprioception only. The grippers' fields come first."""

    def __init__(self, task: "TaskSettings", reads_places: bool = False) -> None:
        """With a gripper, it always reads the tools' `places`."""
        self._task, self._layout = task, task.layout
        self._grippers = len(task.layout.gripper_arms)
        self._reads_places = reads_places or bool(self._grippers)

    @property
    def size(self) -> int:
        place_columns = 3 * len(self._layout.arms) * self._reads_places
        return sum(self._task.state_sizes.values()) + place_columns

    def vectors(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        layout = self._layout
        columns = [
            state[state_key(arm, name)] for arm in layout.gripper_arms for name in GRIPPER_FIELDS
        ]
        for arm in layout.arms:
            columns += [state[state_key(arm, name)] / unit for name, unit in STATE_UNITS.items()]
        columns.append(self.places(tool_poses[-len(features) :]))
        columns += [state[STAGES_FIELD]] if self._task.reward.stages else []
        return np.hstack(columns, dtype=np.float32)

    def places(self, tool_poses: np.ndarray) -> np.ndarray:
        return places(self._task, tool_poses)[:, : None if self._reads_places else 0]

    def gripper_inputs(self, vectors: np.ndarray) -> Inputs:
        is_at_goal = np.ones((*vectors.shape[:-1], self._grippers), bool)  # It cannot tell.
        return gripper.dqn_inputs(vectors, is_at_goal, vectors[..., 3 * self._grippers :])


class PoolingEncoder(StateEncoder):
    """Proprioception, and the backbone's last feature maps, which the agent learns to pool."""

    def encode_step(self, observation: Observation, features: "LiveFeatures") -> np.ndarray:
        return np.append(super().encode_step(observation, features), features.maps(observation))
