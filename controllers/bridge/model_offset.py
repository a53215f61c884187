"""The offset between the tool pose in the controller's model and the one that the robot reports.

The robot knows its own calibration, and the controller only a URDF. A target is the measured pose
plus an action, so an offset that was not taken out would be added again with every target.
It changes with the posture, so it is measured all the time.
"""

from collections import deque
from typing import Any

import numpy as np

from robot_rl.controllers.ros_conversions import pose_from, stamp_s
from robot_rl.core.geometry import Pose

ACCEPTED_M, ACCEPTED_RAD = 0.005, 0.02  # At the start. Twice as much is allowed in motion.
_KEPT_MESSAGES = 64


class ModelOffset:
    def __init__(self) -> None:
        self._robot_poses: deque[Any] = deque(maxlen=_KEPT_MESSAGES)  # Oldest first.
        self._controller_poses: deque[Any] = deque(maxlen=_KEPT_MESSAGES)
        self._newer_robot_poses = 0  # How many have come since the controller's newest.
        self._offset = np.zeros(6)  # Along the tool's axes.

    def add_robot_pose(self, message: Any) -> None:
        if not (self._robot_poses and self._robot_poses[-1] is message):
            self._robot_poses.append(message)
            self._newer_robot_poses += 1

    def add_controller_pose(self, message: Any) -> None:
        self._controller_poses.append(message)
        self._newer_robot_poses = 0

    def for_controller(self, target: Pose) -> Pose:
        self.update()
        return target.moved(self._offset)

    def update(self) -> bool:
        """Measures the offset. If it is too large, keeps the last one and returns False."""
        is_silent = self._newer_robot_poses > _KEPT_MESSAGES // 2
        if is_silent or not (self._robot_poses and self._controller_poses):
            return True
        try:
            ours, theirs = self._simultaneous_poses()
        except ValueError:  # From a quaternion of length 0.
            return False
        offset = ours.offset_to(theirs)
        apart_m, apart_rad = np.linalg.norm(offset.reshape(2, 3), axis=1)
        if not (apart_m <= 2 * ACCEPTED_M and apart_rad <= 2 * ACCEPTED_RAD):
            return False
        self._offset = offset
        return True

    def _simultaneous_poses(self) -> tuple[Pose, Pose]:
        """Returns both poses at one time stamp, so that motion does not count as an offset."""
        after = self._robot_poses[-1]
        spanned = (m for m in reversed(self._controller_poses) if stamp_s(m) <= stamp_s(after))
        theirs = next(spanned, self._controller_poses[-1])
        for before in reversed(self._robot_poses):
            if stamp_s(before) <= stamp_s(theirs):
                ours, span_s = pose_from(before.pose), stamp_s(after) - stamp_s(before)
                if span_s > 0:
                    fraction = (stamp_s(theirs) - stamp_s(before)) / span_s
                    ours = ours.moved(fraction * ours.offset_to(pose_from(after.pose)))
                return ours, pose_from(theirs.pose)
            after = before
        return pose_from(self._robot_poses[-1].pose), pose_from(theirs.pose)  # Unrelated clocks.
