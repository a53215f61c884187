"""Opens `rig=lerobot`: its arm and its own cameras."""

import contextlib
from collections.abc import Callable, Iterator

from robot_rl.controllers.arm_lock import lock_arm
from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.lerobot import devices
from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.controllers.lerobot.cameras import RobotCamera
from robot_rl.controllers.lerobot.kinematics import Kinematics
from robot_rl.controllers.lerobot.servos import Servos
from robot_rl.core.errors import InputError, suggestion
from robot_rl.core.terminal import Terminal
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings


@contextlib.contextmanager
def connect(
    rig: RigSettings, task: TaskSettings, stop: Callable[[], bool] = lambda: False
) -> Iterator[ServoArm]:
    """Locks and connects the arm, and sends it no goal. `stop` ends a wait for arming."""
    assert rig.lerobot
    with lock_arm(rig):
        robot = devices.make_robot(rig.lerobot)
        servos = Servos(robot, rig.lerobot)
        kinematics = Kinematics(rig.lerobot, servos.joints)
        require_cameras(servos, rig, task)
        with devices.connected_robot(robot) as held_goals:
            arm = ServoArm(servos, kinematics, rig, DirectArming(Terminal(), stop), held_goals)
            try:
                yield arm
            finally:
                arm.hold()


def require_cameras(servos: Servos, rig: RigSettings, task: TaskSettings) -> None:
    for name in task.cameras:
        camera = rig.camera(name)
        if camera.driver == "lerobot" and (source := camera.source or name) not in servos.cameras:
            raise InputError(
                f"task.cameras needs '{source}', and the robot has "
                f"{', '.join(servos.cameras) or 'no camera'}.{suggestion(source, servos.cameras)}"
            )


def robot_cameras(
    arm: ServoArm, rig: RigSettings, task: TaskSettings, keeps_uncropped: bool = False
) -> dict[str, RobotCamera]:
    """Those of the task's cameras that are the robot's own."""
    return {
        name: RobotCamera(
            arm, name, camera, task.image_size_px, task.crops.get(name), keeps_uncropped
        )
        for name in task.cameras
        if (camera := rig.camera(name)).driver == "lerobot"
    }
