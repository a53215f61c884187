import mujoco
import numpy as np
import pytest

from robot_rl.controllers.fr3_kinematics import JOINT_LIMITS_RAD, frames, tool_twist
from robot_rl.envs.sim.arm import fr3_spec


@pytest.mark.parametrize("seed", range(5))
def test_the_bridges_kinematics_are_mujocos(seed):
    model, rng = fr3_spec().compile(), np.random.default_rng(seed)
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = rng.uniform(*model.jnt_range.T), rng.normal(size=7)
    mujoco.mj_forward(model, data)
    flange, tool = frames(data.qpos)[-1], data.body("tool")
    assert flange[:3, 3] == pytest.approx(data.site("flange").xpos, abs=1e-9)
    assert flange[:3, :3].ravel() == pytest.approx(data.site("flange").xmat, abs=1e-9)
    jacobian = np.zeros((2, 3, 7))
    mujoco.mj_jacBody(model, data, *jacobian, tool.id)
    assert tool_twist(data.qpos, data.qvel, tool.xpos) == pytest.approx(jacobian @ data.qvel)


def test_the_joint_limits_are_the_simulators():
    assert JOINT_LIMITS_RAD.T.tolist() == fr3_spec().compile().jnt_range.tolist()
