"""The layouts of SERL's state vector, and the frame bug that it had until October 2025."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.geometry import Pose

EULER = "euler_xyz_rad"
_POSE = {"position_m": 3, EULER: 3}
_TWIST = {"velocity_m_s": 3, "angular_velocity_rad_s": 3}
# Gymnasium sorts a Dict's keys, so the order is that of SERL's own names, and not of proprio_keys.
_ARM = {"gripper_opening": 1, "force_n": 3, **_POSE, "torque_nm": 3, **_TWIST}
_ARM_NO_WRENCH = {"gripper_opening": 1, **_POSE, **_TWIST}
_Z_ONLY = {"gripper_opening": 1, "force_n": 3, "z_m": 1, "torque_nm": 3, **_TWIST}
_EGG = {"joints_rad_s": 7, "joints_rad": 7, **_POSE, **_TWIST, "egg_class": 1}
_TWO_ARMS = [
    arm | {f"second/{name}": size for name, size in arm.items()} for arm in (_ARM, _ARM_NO_WRENCH)
]
_LAYOUTS = {sum(each.values()): each for each in (_ARM, _Z_ONLY, _EGG, *_TWO_ARMS)}
_ROUNDING = 1e-5  # The state is float32.


def named_fields(state: np.ndarray) -> dict[str, np.ndarray] | None:
    if (layout := _LAYOUTS.get(state.shape[1])) is None:
        return None
    return dict(zip(layout, np.split(state, np.cumsum([*layout.values()])[:-1], 1), strict=True))


def poses_and_frame_bug(
    state: dict[str, np.ndarray], originals: Sequence[Any]
) -> tuple[np.ndarray, bool | None] | None:
    """Returns base-frame poses, and whether the episode has the frame bug (None if unknown).

    `originals` are HIL-SERL's `original_state_obs`, the base-frame state after each step. The
    result is None if they are absent, or do not agree with `state`.
    """
    try:
        poses, twists = (
            np.array([np.asarray(each[name], float) for each in originals])
            for name in ("tcp_pose", "tcp_vel")
        )
        since_start = np.hstack(
            [state["position_m"], Rotation.from_euler("xyz", state[EULER]).as_quat()]
        )
        base = Pose(np.zeros(3), Rotation.identity())
        start = base.relative_to(Pose.from_array(since_start[1])).placed_in(
            Pose.from_array(poses[0])
        )
        found = np.array([Pose.from_array(row).placed_in(start).as_array() for row in since_start])
        back = Rotation.from_quat(poses[:, 3:]).inv()
        linear, angular = back.apply(twists[:, :3]), back.apply(twists[:, 3:])
    except (LookupError, TypeError, ValueError):
        return None

    def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
        return np.allclose(ours, theirs, rtol=0, atol=_ROUNDING)

    if not (agree(found[1:, :3], poses[:, :3]) and agree(linear, state["velocity_m_s"][1:])):
        return None
    recorded = state["angular_velocity_rad_s"][1:]
    is_old, is_new = agree(angular, recorded + leak(poses, linear)), agree(angular, recorded)
    return found, None if is_old == is_new else is_old


def leak(poses: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """The turn that the old transform added to a motion along the tool's axes, in those axes."""
    position_m = Rotation.from_quat(poses[:, 3:]).inv().apply(poses[:, :3])
    return np.cross(position_m, linear)
