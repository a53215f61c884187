import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

from builders import FakeArm, poses, rotations, settings, vectors
from robot_rl.controllers.safety import SafeArm, clip_rotation
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose

LIMITS = settings().task.limits
LIMIT_RAD = np.array(LIMITS.rotation_rad)
CENTRE = Pose.from_array([0.5, 0, 0.1, 1, 0, 0, 0])  # Its roll is pi, where Euler angles break.


def angle(a, b):
    return (a.inv() * b).magnitude()


def guarded(pose=CENTRE):
    arm = FakeArm(pose)
    return arm, SafeArm(arm, LIMITS, CENTRE.rotation)


@given(rotations, vectors(1))
def test_a_rotation_inside_the_limit_is_unchanged(reference, fraction):
    inside = reference * Rotation.from_rotvec(fraction * LIMIT_RAD)
    assert angle(clip_rotation(inside, reference, LIMIT_RAD), inside) < 1e-9


@given(rotations, rotations)
def test_clipping_lands_inside_and_is_idempotent(reference, rotation):
    once = clip_rotation(rotation, reference, LIMIT_RAD)
    assert np.all(np.abs((reference.inv() * once).as_rotvec()) <= LIMIT_RAD + 1e-9)
    assert angle(clip_rotation(once, reference, LIMIT_RAD), once) < 1e-9


@given(rotations, rotations, vectors(1e-4))
def test_clipping_is_continuous(reference, rotation, nudge):
    pair = rotation, rotation * Rotation.from_rotvec(nudge)
    assert angle(*(clip_rotation(r, reference, LIMIT_RAD) for r in pair)) < 1e-3


@given(rotations, vectors(1).filter(lambda axis: np.linalg.norm(axis) > 0.1))
def test_clipping_is_continuous_across_a_half_turn(reference, axis):
    axis = axis / np.linalg.norm(axis)
    pair = (reference * Rotation.from_rotvec(axis * (np.pi + side)) for side in (-1e-4, 1e-4))
    assert angle(*(clip_rotation(r, reference, LIMIT_RAD) for r in pair)) < 1e-3


@given(poses)
def test_no_target_takes_the_arm_out_of_the_box_or_off_the_leash(target):
    arm, safe = guarded()
    for _ in range(6):
        safe.command(target)
        sent = arm.targets[-1]
        metres, radians = arm.pose.distance_to(sent)
        assert metres <= LIMITS.leash_m + 1e-9 and radians <= LIMITS.leash_rad + 1e-9
        assert np.all(sent.position_m >= np.array(LIMITS.low_m) - 1e-9)
        assert np.all(sent.position_m <= np.array(LIMITS.high_m) + 1e-9)
        arm.wait_for_sensors()
    assert max(arm.pose.distance_to(safe.clip(target))) < 1e-6


def test_an_arm_outside_the_box_returns_without_a_jump():
    arm, safe = guarded(Pose(np.array([0.5, 0, 0.6]), CENTRE.rotation))
    safe.command(arm.pose)
    assert arm.targets[-1].position_m == pytest.approx([0.5, 0, 0.6 - LIMITS.leash_m])


def test_too_much_force_holds_the_arm_until_it_is_recovered():
    arm, safe = guarded()
    away = CENTRE.moved(np.array([0, 0, -0.01, 0, 0, 0]))
    arm.force_n = np.array([0, 0, LIMITS.force_n + 1])
    safe.command(away)
    arm.force_n = np.zeros(3)
    safe.command(away)
    assert "passed the limit" in safe.fault.reason and safe.fault.terminal
    assert arm.targets == [CENTRE]
    safe.recover()
    safe.command(away)
    assert max(arm.targets[-1].distance_to(away)) < 1e-9


def test_recovery_bears_a_lasting_force_but_not_a_growing_one():
    arm, safe = guarded()
    arm.force_n = np.array([0, 0, LIMITS.force_n + 5])
    safe.recover()
    safe.command(CENTRE)
    assert safe.fault is None
    arm.force_n[2] += 1
    safe.command(CENTRE)
    assert safe.fault


def test_numbers_that_are_not_finite_never_reach_the_arm():
    arm, safe = guarded()
    with pytest.raises(RobotRlError, match="target that is not finite"):
        safe.command(Pose(np.array([np.nan, 0, 0.1]), CENTRE.rotation))
    arm.force_n = np.array([np.nan, 0, 0])
    with pytest.raises(RobotRlError, match="state that is not finite"):
        safe.command(CENTRE)
    assert arm.targets == [CENTRE]
