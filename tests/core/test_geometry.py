import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.linalg import expm

from builders import poses, vectors
from robot_rl.core.geometry import Pose


def cross_matrix(v):
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])


def homogeneous(rotation_matrix, position):
    return np.block([[rotation_matrix, position[:, None]], [0, 0, 0, 1]])


def matrix(pose):
    """From the quaternion by hand, so that it shares nothing with the code under test."""
    position, vector, w = pose.as_array()[:3], pose.as_array()[3:6], pose.as_array()[6]
    cross = cross_matrix(vector)
    return homogeneous(np.eye(3) + 2 * w * cross + 2 * cross @ cross, position)


@given(poses, vectors(1), vectors(3))
def test_moving_is_multiplying_on_the_right_in_se3(pose, shift, turn):
    expected = matrix(pose) @ homogeneous(expm(cross_matrix(turn)), shift)
    assert_allclose(matrix(pose.moved(np.r_[shift, turn])), expected, atol=1e-9)


@given(poses, vectors(1))
def test_a_pure_translation_never_rotates(pose, shift):
    assert pose.distance_to(pose.moved(np.r_[shift, 0, 0, 0]))[1] < 1e-12


@given(poses, vectors(3))
def test_a_pure_rotation_never_translates(pose, turn):
    assert_allclose(pose.moved(np.r_[0, 0, 0, turn]).position_m, pose.position_m, atol=1e-12)


@given(poses, poses)
def test_the_offset_leads_to_the_other_pose_the_short_way(pose, other):
    offset = pose.offset_to(other)
    assert_allclose(matrix(pose.moved(offset)), matrix(other), atol=1e-9)
    assert np.linalg.norm(offset[3:]) <= np.pi + 1e-9


@given(poses)
def test_a_quaternion_and_its_negative_are_one_pose(pose):
    negated = Pose.from_array(pose.as_array() * [1, 1, 1, -1, -1, -1, -1])
    assert_allclose(pose.distance_to(negated), 0, atol=1e-9)


@given(poses, poses)
def test_towards_goes_its_full_reach_along_the_straight_way(pose, other):
    whole = np.array(pose.distance_to(other))
    between = pose.towards(other, 0.1, 0.2)
    gone = np.minimum(whole, [0.1, 0.2])
    assert_allclose(pose.distance_to(between), gone, atol=1e-9)
    assert_allclose(between.distance_to(other), whole - gone, atol=1e-7)
