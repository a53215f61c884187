import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from builders import FakeArm, in_process, settings
from robot_rl.controllers.safety import SafeArm, SafeArms
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.envs.reset import ResetScript, Surroundings

DOWN = Rotation.from_quat([1, 0, 0, 0])


def reset(quaternion_xyzw, arm):
    task = settings(f"task.reset.quaternion_xyzw={[*map(float, quaternion_xyzw)]}").task
    arms = SafeArms([SafeArm(arm, task.limits, task.reset.start.rotation)])
    script = ResetScript(task, [arm], arms, arm, Surroundings())
    script.run("forward", np.random.default_rng(0), lambda: None, is_new=True)


def turned(yaw_rad):
    return FakeArm(Pose(np.array([0.5, 0, 0.1]), Rotation.from_rotvec([0, 0, yaw_rad]) * DOWN))


@pytest.mark.parametrize("yaw_rad", [0, 0.8, 1.57, -2.5])
def test_a_quaternion_with_w_first_moves_nothing(yaw_rad):
    arm = turned(yaw_rad)
    with pytest.raises(InputError, match=r"task\.reset\.quaternion_xyzw.*with w first"):
        reset(np.roll(arm.pose.rotation.as_quat(), 1), arm)
    assert not arm.targets


@pytest.mark.parametrize("quaternion", [[0, 0, 0, 1], [0.707, 0, 0.707, 0], [0.707, 0.707, 0, 0]])
def test_nor_does_one_far_from_the_tools(quaternion):
    with pytest.raises(InputError, match=r"orientation .* degrees from the tool's"):
        reset(quaternion, arm := turned(0))
    assert not arm.targets


def test_a_tool_that_is_somewhat_turned_is_brought_to_the_start():
    reset([1, 0, 0, 0], arm := turned(0.9))
    assert (DOWN.inv() * arm.pose.rotation).magnitude() < 0.03


def test_the_simulator_names_it_too(tmp_path):
    with pytest.raises(InputError, match="180 degrees from the tool's"):
        in_process("record", f"run={tmp_path}", "task.reset.quaternion_xyzw=[0,0,0,1]")
