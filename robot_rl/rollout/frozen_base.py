"""Starts the frozen base policy that a run's settings name, for a rig that is open."""

import contextlib

from robot_rl.agents.base_policy.frozen import FrozenBase
from robot_rl.envs.rig import Rig
from robot_rl.settings.schema.root import Settings


def open_base(settings: Settings, rig: Rig) -> contextlib.AbstractContextManager[FrozenBase | None]:
    if not settings.base.is_given:
        return contextlib.nullcontext()
    robot = None
    if settings.base.actions == "joints":
        from robot_rl.controllers.lerobot.arm import ServoArm  # They load Pinocchio.
        from robot_rl.controllers.lerobot.joint_actions import JointActions

        assert isinstance(rig.arm, ServoArm)
        robot = JointActions(rig.arm, settings.task)
    return contextlib.closing(FrozenBase(settings.base, settings.task, settings.realtime, robot))
