import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from builders import settings
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.impedance import ImpedanceLaw

GAINS = settings().rig.impedance
POSE = Pose.from_array([0.5, 0, 0.1, 1, 0, 0, 0])
ZERO = np.zeros(7)
DIRECT = np.eye(6, 7)  # With this Jacobian the first six torques are the wrench.


def torques(shift=(0, 0, 0), turn=(0, 0, 0), *, cycles=3000, limit_nm=1e3, gains=GAINS, **state):
    """What the law asks for, cycle by cycle, of an arm that is held still."""
    law = ImpedanceLaw(gains, np.full(7, limit_nm), POSE, ZERO)
    law.set_target(POSE.moved(np.r_[shift, turn]))
    q, dq, jacobian = state.get("q", ZERO), state.get("dq", ZERO), state.get("jacobian", DIRECT)
    wxyz = POSE.rotation.as_quat(scalar_first=True)
    return np.array(
        [law.torque_nm(q, dq, POSE.position_m, wxyz, jacobian, ZERO) for _ in range(cycles)]
    )


def test_it_starts_without_a_jump():
    assert_allclose(torques(cycles=10), 0, atol=1e-12)


def test_a_small_error_meets_the_spring_along_the_base_axes():
    wrench = torques([0.001, 0, 0.002], [0, 0, 0.02])[-1, :6]
    assert_allclose(wrench, [2, 0, -4, 0, 0, -1.5], atol=1e-6)


def test_a_large_error_is_clipped_on_each_axis():
    wrench = torques([0.5, 0.005, 0], [1, 0, 0])[-1, :6]
    assert_allclose(wrench, [20, -10, 0, 7.5, 0, 0], atol=1e-6)


def test_the_target_is_filtered_with_its_time_constant():
    force_n = torques([0.005, 0, 0], cycles=round(GAINS.target_filter_s * GAINS.rate_hz))[-1, 0]
    assert force_n == pytest.approx(10 * (1 - 1 / np.e))


def test_motion_is_damped():
    wrench = torques(dq=np.array([0.1, 0, 0, 0.1, 0, 0, 0]), cycles=50)[-1, :6]
    assert_allclose(wrench, [-8.9, 0, 0, -0.7, 0, 0], atol=1e-2)


def test_torque_and_its_rate_are_limited():
    sudden = dataclasses.replace(GAINS, target_filter_s=1e-6)
    ramp = torques([0.5, 0, 0], cycles=8, limit_nm=12, gains=sudden)[:, 0]
    assert_allclose(ramp, [2, 4, 6, 8, 10, 12, 12, 12])


def test_the_pull_towards_the_posture_is_not_felt_at_the_tool():
    rng = np.random.default_rng(0)
    jacobian, q = rng.normal(size=(6, 7)), rng.normal(size=7)
    torque = torques(q=q, jacobian=jacobian, cycles=50)[-1]
    assert np.linalg.norm(torque) > 0.1
    assert np.linalg.norm(jacobian @ torque) < 0.01 * np.linalg.norm(torque)
