import numpy as np
import pytest

from builders import settings
from robot_rl.controllers.bridge.ros import crisp
from robot_rl.core.errors import InputError
from robot_rl.envs.sim.ros.robot import TorquePath

# Of the parameters of each release, those that matter here.
RELEASE_1_0 = {"nullspace.projector_type", "max_delta_tau"}
RELEASE_2_1 = RELEASE_1_0 | {"operational_space_regularization", "filter.output_torque"}
RELEASE_2_3 = RELEASE_2_1 | {
    "variable_max_stiffness.translational",
    "variable_max_stiffness.rotational",
}


def gains(*keys):
    return settings("rig=fr3", *keys).rig.impedance


def test_a_release_is_known_by_its_parameters():
    with pytest.raises(InputError, match=r"is a release 1, .* 2\.1\.0 or later"):
        crisp.require_suitable(RELEASE_1_0, gains())
    stiff = gains("rig.impedance.stiffness_nm_rad=150")
    crisp.require_suitable(RELEASE_2_1, stiff)  # It has no cap.
    with pytest.raises(InputError, match="gives at most 100"):
        crisp.require_suitable(RELEASE_2_3, stiff)
    assert set(crisp.parameters(RELEASE_2_1, stiff, {})) <= RELEASE_2_1


@pytest.mark.parametrize("fixed", [{}, {"filter.output_torque": 0.2}])
def test_torque_rises_at_the_rigs_rate_in_spite_of_the_filter(fixed):
    values = crisp.parameters(RELEASE_2_3, gains("rig.impedance.torque_rate_nm_s=400"), fixed)
    path = TorquePath(rate_hz=1000)
    path.max_step_nm, path.new_weight = values["max_delta_tau"], values["filter.output_torque"]
    for _ in range(10):
        torque_nm = path(np.full(7, 80.0))
    assert torque_nm == pytest.approx(4.0)


def test_reset_gains_beyond_its_cap_keep_their_torque_and_agree_with_the_stock_bridge():
    older = "rig.reset_gains.stiffness_nm_rad=150", "rig.reset_gains.error_clip_rad=0.05"
    rig = settings("rig=fr3", *older).rig
    used = rig.gains("reset")
    assert (used.stiffness_nm_rad, used.stiffness_nm_rad * used.error_clip_rad) == (100, 7.5)
    assert rig.agreed() == settings("rig=fr3").rig.agreed()
    assert settings("rig=ur", older[0]).rig.gains("reset").stiffness_nm_rad == 150
