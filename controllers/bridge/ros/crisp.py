"""What crisp_controllers needs beyond the rig's own list of parameters.

Every release calls itself 0.1.0 in its package.xml, so releases are told apart by parameters.
"""

from collections.abc import Collection, Mapping

from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.settings.schema.rig import ImpedanceSettings, RigSettings
from robot_rl.settings.schema.ros import CRISP_MAX_STIFFNESS_NM_RAD

RATE_LIMIT_SWITCH = "limit_torques"
_IN_EVERY_RELEASE = "nullspace.projector_type"
_SINCE_RELEASE_2 = "operational_space_regularization"
_CAP_N_M, _CAP_NM_RAD = "variable_max_stiffness.translational", "variable_max_stiffness.rotational"
_TORQUE_FILTER, _TORQUE_STEP = "filter.output_torque", "max_delta_tau"
_NEW_TORQUE_WEIGHT = 0.5


def is_crisp(names: Collection[str]) -> bool:
    return _IN_EVERY_RELEASE in names


def release(names: Collection[str]) -> str:
    return "a release after 2.1.0" if _CAP_NM_RAD in names else "release 2.0 or 2.1.0"


def require_suitable(names: Collection[str], gains: ImpedanceSettings) -> None:
    """Refuses a release that cannot give the task's gains. A policy depends on those gains."""
    if is_crisp(names) and _SINCE_RELEASE_2 not in names:
        raise InputError(
            f"crisp_controllers is a release 1, as it has no parameter {_SINCE_RELEASE_2}, and "
            "most of those push at the base and not at the tool. Build and source 2.1.0 or later."
        )
    if _CAP_NM_RAD in names and gains.stiffness_nm_rad > CRISP_MAX_STIFFNESS_NM_RAD:
        raise InputError(
            f"rig.impedance.stiffness_nm_rad is {gains.stiffness_nm_rad:g}, and this "
            f"crisp_controllers gives at most {CRISP_MAX_STIFFNESS_NM_RAD:g}. Give the bridge and "
            f"the actor rig.impedance.stiffness_nm_rad={CRISP_MAX_STIFFNESS_NM_RAD:g} or less."
        )


def tell_of_softened_gains(rig: RigSettings) -> None:
    if (given := rig.reset_gains) and (used := rig.reset_spring) and used != given:
        log(
            f"rig.reset_gains.stiffness_nm_rad is {given.stiffness_nm_rad:g}, more than "
            f"crisp_controllers gives. Resets use {used.stiffness_nm_rad:g}, and an error clip of "
            f"{used.error_clip_rad:g} rad for the same torque."
        )


def parameters(
    names: Collection[str], gains: ImpedanceSettings, fixed: Mapping[str, bool | float]
) -> dict[str, float]:
    """Returns the extra parameters without which the gains would not act as they were set."""
    # Releases after 2.1.0 clamp the stiffness to these two.
    wanted = {_CAP_N_M: gains.stiffness_n_m, _CAP_NM_RAD: gains.stiffness_nm_rad}
    if _TORQUE_FILTER in names:  # It follows the rate limit, and so scales each step down.
        wanted[_TORQUE_FILTER] = weight = fixed.get(_TORQUE_FILTER, _NEW_TORQUE_WEIGHT)
        if not weight:
            raise InputError(f"{_TORQUE_FILTER} of 0 would freeze the torque. Leave it out.")
        wanted[_TORQUE_STEP] = gains.for_controller()["torque_step_nm"] / weight
    return {name: float(value) for name, value in wanted.items() if name in names}
