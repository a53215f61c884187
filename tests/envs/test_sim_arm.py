import dataclasses
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from builders import settings, vectors
from robot_rl.envs.sim.arm import SimArm, fr3_spec

MODEL = fr3_spec().compile()
REFERENCE_POSES = Path(__file__).parents[3] / "shared" / "samples" / "fr3_fk.csv"
# Franka's modified Denavit-Hartenberg parameters: a, alpha in quarter turns, d.
DH = [
    (0, 0, 0.333),
    (0, -1, 0),
    (0, 1, 0.316),
    (0.0825, 1, 0),
    (-0.0825, -1, 0.384),
    (0, 1, 0),
    (0.088, 1, 0),
    (0, 0, 0.107),
]


def flange(q_rad):
    data = mujoco.MjData(MODEL)
    data.qpos[:] = q_rad
    mujoco.mj_kinematics(MODEL, data)
    return data.site("flange").xpos, data.site("flange").xmat.reshape(3, 3)


def free_arm():
    data = mujoco.MjData(MODEL)
    return SimArm(MODEL, data, settings().rig), data


@given(vectors(3, 7))
def test_kinematics_follow_the_published_dh_parameters(q_rad):
    position, rotation = np.zeros(3), Rotation.identity()
    for (a, alpha, d), q in zip(DH, [*q_rad, 0], strict=True):
        rotation = rotation * Rotation.from_rotvec([alpha * np.pi / 2, 0, 0])
        position = position + rotation.apply([a, 0, d])
        rotation = rotation * Rotation.from_rotvec([0, 0, q])
    assert_allclose(flange(q_rad)[0], position, atol=1e-9, rtol=0)
    assert_allclose(flange(q_rad)[1], rotation.as_matrix(), atol=1e-9, rtol=0)


@pytest.mark.skipif(not REFERENCE_POSES.exists(), reason="the outside reference poses are absent")
def test_kinematics_match_an_outside_model():
    for row in np.loadtxt(REFERENCE_POSES, delimiter=",", skiprows=1):
        position, rotation = flange(row[:7])
        assert_allclose(position, row[7:10], atol=1e-9, rtol=0)
        assert_allclose(rotation, Rotation.from_quat(row[10:]).as_matrix(), atol=1e-9, rtol=0)


def test_at_rest_it_neither_sags_nor_feels_a_force():
    arm, _ = free_arm()
    start = arm.read().pose
    arm.advance(2.0)
    assert max(start.distance_to(arm.read().pose)) < 1e-6
    assert np.linalg.norm(arm.read().wrench.force_n) < 0.01


def test_it_travels_to_a_target_and_reports_its_twist_along_the_tool_axes():
    arm, _ = free_arm()
    start = arm.read().pose
    target = start.moved(np.array([0, 0, 0.03, 0, 0, 0.2]))
    arm.command(target)
    assert start.distance_to(arm.read().pose)[0] == 0
    arm.advance(0.15)
    linear, angular = dataclasses.astuple(arm.read().twist)
    assert linear[2] > 5 * np.abs(linear[:2]).max() and angular[2] > 5 * np.abs(angular[:2]).max()
    arm.advance(2.0)
    metres, radians = arm.read().pose.distance_to(target)
    assert metres < 0.001 and radians < 0.01


def test_joint_friction_swallows_most_of_a_tiny_command():
    arm, _ = free_arm()
    start = arm.read().pose
    arm.command(start.moved(np.array([1e-4, 0, 0, 0, 0, 0])))
    arm.advance(0.5)
    assert start.distance_to(arm.read().pose)[0] < 5e-5
