"""Poses, twists and wrenches. Quaternions are xyzw; other rotations are rotation vectors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class Pose:
    position_m: np.ndarray
    rotation: Rotation

    @classmethod
    def from_array(cls, xyz_xyzw: ArrayLike) -> Pose:
        values = np.array(xyz_xyzw, dtype=float)
        return cls(values[:3], Rotation.from_quat(values[3:]))

    def as_array(self) -> np.ndarray:
        return np.concatenate([self.position_m, self.rotation.as_quat()])

    def moved(self, offset: np.ndarray) -> Pose:
        """This pose after a translation (m) and a rotation (rad), both along its own axes."""
        return Pose(
            self.position_m + self.rotation.apply(offset[:3]),
            self.rotation * Rotation.from_rotvec(offset[3:]),
        )

    def offset_to(self, other: Pose) -> np.ndarray:
        """The six numbers for which `self.moved(offset)` is `other`, turning the short way."""
        inverse = self.rotation.inv()
        translation_m = inverse.apply(other.position_m - self.position_m)
        return np.concatenate([translation_m, (inverse * other.rotation).as_rotvec()])

    def relative_to(self, frame: Pose) -> Pose:
        inverse = frame.rotation.inv()
        return Pose(inverse.apply(self.position_m - frame.position_m), inverse * self.rotation)

    def placed_in(self, frame: Pose) -> Pose:
        """Undoes `relative_to`."""
        position_m = frame.position_m + frame.rotation.apply(self.position_m)
        return Pose(position_m, frame.rotation * self.rotation)

    def distance_to(self, other: Pose) -> tuple[float, float]:
        """Metres and radians between the two."""
        offset = self.offset_to(other)
        return float(np.linalg.norm(offset[:3])), float(np.linalg.norm(offset[3:]))

    def constrained(self, offset: np.ndarray, anchor: Pose, is_free: np.ndarray) -> np.ndarray:
        """`offset`, changed to end level with `anchor` on each of its axes that is not free."""
        if is_free.all():
            return offset
        return self.offset_to(anchor.moved(anchor.offset_to(self.moved(offset)) * is_free))

    def towards(self, other: Pose, max_m: float, max_rad: float) -> Pose:
        """`other`, or the pose on the straight way there that is within the given reach."""
        offset = self.offset_to(other)
        return self.moved(np.concatenate([_cap(offset[:3], max_m), _cap(offset[3:], max_rad)]))


@dataclass(frozen=True, eq=False)
class Twist:
    linear_m_s: np.ndarray
    angular_rad_s: np.ndarray


@dataclass(frozen=True, eq=False)
class Wrench:
    force_n: np.ndarray
    torque_nm: np.ndarray


def _cap(vector: np.ndarray, max_length: float) -> np.ndarray:
    length = np.linalg.norm(vector)
    return vector if length <= max_length else vector * (max_length / length)
