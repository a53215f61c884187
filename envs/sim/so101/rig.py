"""`rig=so101_twin`: the simulated SO-101, driven through LeRobot by the code of `rig=lerobot`."""

import dataclasses

import numpy as np

from robot_rl.controllers.lerobot import devices
from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.controllers.lerobot.kinematics import Kinematics
from robot_rl.controllers.lerobot.leader import Leader
from robot_rl.controllers.lerobot.servos import Servos
from robot_rl.core.actions import CLOSE
from robot_rl.core.episode import Observation
from robot_rl.core.protocols import Operator, OperatorInput
from robot_rl.core.rate import RateLimiter
from robot_rl.envs.lerobot_rig import require_cameras, robot_cameras
from robot_rl.envs.rig import Rig
from robot_rl.envs.sim.so101.cube_lift import HOME_RAD
from robot_rl.envs.sim.so101.plugin import LEADER_TYPE, So101Twin
from robot_rl.envs.sim.twin import SimRig
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings


class So101Rig(SimRig):
    def __init__(
        self,
        task: TaskSettings,
        rig: RigSettings,
        realtime: bool = False,
        keeps_uncropped: bool = False,
    ) -> None:
        assert rig.lerobot
        self._task = task
        self._rate_limiter = RateLimiter(task.period_s) if realtime else None
        self.robot: So101Twin = devices.make_robot(rig.lerobot)
        self.robot.load(task.scene)
        self.robot.connect(calibrate=False)
        self.scene = scene = self.robot.scene
        require_cameras(servos := Servos(self.robot, rig.lerobot), rig, task)
        kinematics, clock = Kinematics(rig.lerobot, servos.joints), lambda: scene.data.time
        self.servo_arm = arm = ServoArm(
            servos, kinematics, rig, None, None, clock, self.robot.advance
        )
        self.rig = Rig(
            task, [arm], robot_cameras(arm, rig, task, keeps_uncropped), self, self, scene
        )

    def with_scripted_leader(self) -> Rig:
        """The rig, in which a scripted operator drives by moving a simulated leader arm."""
        arm = self.servo_arm
        device = devices.make_leader({"type": LEADER_TYPE}, arm.settings)
        device.connect(calibrate=False)
        leader = Leader(device, arm, self._task, follows=True)
        return dataclasses.replace(
            self.rig,
            leader=leader,
            scripted=lambda script: _HandOnLeader(script, leader, arm, self._task),
        )

    def advance(self, duration_s: float) -> None:
        self.robot.advance(duration_s)

    def restart(self) -> None:
        self.scene.put_back(self.scene.noise)
        self.free_arms()

    def free_arms(self) -> None:
        self.robot.rest()
        self.servo_arm.start_afresh()


class _HandOnLeader:
    """An `Operator` that moves the leader as the script says, and returns the leader's action."""

    def __init__(self, script: Operator, leader: Leader, arm: ServoArm, task: TaskSettings) -> None:
        self._script, self._leader, self._kinematics, self._task = (
            script,
            leader,
            arm.kinematics,
            task,
        )
        self.source, self.begin_episode = script.source, script.begin_episode

    def act(self, observation: Observation) -> OperatorInput:
        given, leader, layout = self._script.act(observation), self._leader, self._task.layout
        if given.action is None:
            leader.hand_back()
            return given
        if not leader.has_arm:
            leader.take_over()
        joints_rad = leader.device.angles_rad[:-1]
        offset = layout.on_all_axes(given.action) * self._task.step_scale
        joints_rad = self._kinematics.solve(
            self._kinematics.pose(joints_rad).moved(offset), joints_rad
        )
        is_squeezed = any(given.action[layout.gripper_columns] == CLOSE)
        leader.device.angles_rad = np.r_[joints_rad, 0 if is_squeezed else HOME_RAD[-1]]
        leader.poll()
        return OperatorInput(leader.act(observation).action, given.end)
