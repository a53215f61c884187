"""The encoder of `agent=rlpd`: proprioception, keypoints, and the predicted goal pose."""

import numpy as np

from robot_rl.agents import gripper
from robot_rl.agents.encoders import State, StateEncoder
from robot_rl.agents.goal import guidance
from robot_rl.agents.goal.labels import gripper_states, last_motions, offsets_to
from robot_rl.agents.goal.regressor import OFFSET_UNIT, SHOWN_KEYPOINTS, View, locate
from robot_rl.agents.gripper_dqn import Inputs
from robot_rl.agents.networks import Params
from robot_rl.core.actions import MOTION_SIZE, state_key
from robot_rl.core.episode import Episode
from robot_rl.core.state_dict import Arrays
from robot_rl.settings.schema.task import TaskSettings

FIXED_POSE = "fixed_pose"  # With an arm's number, a subgoal that need not be looked for.
_MAX_OFFSET = 6.0  # In `OFFSET_UNIT`s. A larger input would drown the others.


class GoalEncoder(StateEncoder):
    """A vector ends with each tool's offset to its subgoal, and then that offset magnified."""

    def __init__(self, task: TaskSettings, arrays: Arrays, reads_places: bool = False) -> None:
        super().__init__(task, reads_places)
        # A regressor for each state of the grippers, since each has other things to find.
        self.heads: dict[str, Params] = {}
        for path, array in arrays.items():
            state, slash, name = path.rpartition("/")
            self.heads.setdefault(state + slash, {})[name] = array

    @property
    def size(self) -> int:
        cameras, keypoints, _ = next(iter(self.heads.values()))["detectors"].shape
        shown = cameras * min(keypoints, SHOWN_KEYPOINTS)
        return super().size + 2 * shown + 2 * MOTION_SIZE * len(self._layout.arms)

    def vectors(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        view, names = self.view(state, tool_poses, features), gripper_states(state)
        parts = [self._predict(name, view.rows(names == name)) for name in np.unique(names)]
        order = np.argsort(names, kind="stable").argsort()
        keypoints, offsets = (np.concatenate(each)[order] for each in zip(*parts, strict=True))
        near, far = (
            np.tanh(guidance.CLOSE_UP_GAIN * offsets),
            offsets.clip(-_MAX_OFFSET, _MAX_OFFSET),
        )
        return np.hstack([super().vectors(state, tool_poses, features), keypoints, far, near])

    def keypoints(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        vectors, cameras = self.encode(episode, features), features.shape[1]
        columns = slice(super().size, -2 * self.offsets(vectors).shape[1])
        return vectors[:, columns].reshape(len(vectors), cameras, -1, 2)

    def compile(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> None:
        """Runs every regressor. They may differ in shape, and none may compile in mid-episode."""
        for head in self.heads.values():
            locate(head, self.view(state, tool_poses, features))

    def view(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> View:
        arms, poses = self._layout.arms, tool_poses[-len(features) :]
        motions = last_motions(tool_poses)[-len(features) :] / np.tile(OFFSET_UNIT, len(arms))
        rotations_rad = np.hstack([state[state_key(arm, "rotation_rad")] for arm in arms])
        return View(features, rotations_rad, self.places(poses), motions, poses.astype("f4"))

    def offsets(self, vectors: np.ndarray) -> np.ndarray:
        size = MOTION_SIZE * len(self._layout.arms)
        return vectors[..., -2 * size : -size]

    def gripper_inputs(self, vectors: np.ndarray) -> Inputs:
        """Only the offsets. With more, the DQN would memorise its few dozen examples."""
        offsets = self.offsets(vectors)
        features = np.concatenate(
            [vectors[..., -2 * offsets.shape[-1] :], guidance.nearness(offsets)], axis=-1
        )
        is_at_goal = guidance.gripper_gate(offsets)[..., self._layout.gripper_arms]
        return gripper.dqn_inputs(vectors, is_at_goal, features)

    def to_arrays(self) -> Arrays:
        return {state + name: a for state, head in self.heads.items() for name, a in head.items()}

    def _predict(self, gripper_state: str, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The first regressor stands in for a gripper state that no demonstration had."""
        head = self.heads.get(gripper_state, self.heads[min(self.heads)])
        keypoints, offsets = locate(head, view)
        for arm in self._layout.arms:
            if (goal := head.get(f"{FIXED_POSE}{arm}")) is not None:
                poses = view.tool_poses[:, 7 * arm :][:, :7]
                own = slice(MOTION_SIZE * arm, MOTION_SIZE * (arm + 1))
                offsets[:, own] = offsets_to(np.array(goal), poses) / OFFSET_UNIT
        return keypoints, offsets
