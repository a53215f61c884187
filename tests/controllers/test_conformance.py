import dataclasses

import numpy as np
import pytest

from robot_rl.controllers.conformance import check_arm
from robot_rl.core.geometry import Pose, Twist, Wrench


class Wrapped:
    def __init__(self, arm):
        self.arm = arm

    def __getattr__(self, name):
        return getattr(self.arm, name)


class FeltWrench(Wrapped):
    def read(self):
        state = self.arm.read()
        return dataclasses.replace(state, wrench=Wrench(-state.wrench.force_n, np.zeros(3)))


class TwistInBaseAxes(Wrapped):
    def read(self):
        state = self.arm.read()
        twist = Twist(*state.pose.rotation.apply(list(vars(state.twist).values())))
        return dataclasses.replace(state, twist=twist)


class LosesFloat32(Wrapped):
    def command(self, target):
        is_lost = target.position_m.dtype == np.float32
        self.arm.command(Pose(np.zeros(3), target.rotation) if is_lost else target)


class CommandsTheFlange(Wrapped):
    def command(self, target):
        self.arm.command(target.moved(np.array([0, 0, 0.005, 0, 0, 0])))


class IgnoresHold(Wrapped):
    def hold(self):
        pass


class SwallowsNan(Wrapped):
    def command(self, target):
        if np.isfinite(target.position_m).all():
            self.arm.command(target)


@pytest.fixture
def arm(twin):
    twin.restart()
    return twin.arm


def test_the_simulator_in_this_process_conforms(arm):
    before = arm.read().pose
    check_arm(arm, arm.advance, faults=True)
    assert arm.read().pose.distance_to(before)[0] < 0.005


@pytest.mark.parametrize(
    ("kind", "promise"),
    [
        (FeltWrench, "must read as a positive z force"),
        (TwistInBaseAxes, "the twist must point that way"),
        (LosesFloat32, "float32"),
        (CommandsTheFlange, "must follow a target"),
        (IgnoresHold, "hold must stop the arm"),
        (SwallowsNan, "a NaN target must raise"),
    ],
)
def test_a_common_mistake_is_caught(arm, kind, promise):
    with pytest.raises(AssertionError, match=promise):
        check_arm(kind(arm), arm.advance, faults=True)
