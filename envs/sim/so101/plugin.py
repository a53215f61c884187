"""The LeRobot plugin: the robot `so101_twin`, and the teleoperator `so101_twin_leader`.

Their keys and units are an SO-101's: degrees, and 0 to 100 for the gripper.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from lerobot.robots import Robot, RobotConfig
from lerobot.teleoperators import Teleoperator, TeleoperatorConfig
from lerobot.utils.decorators import check_if_already_connected, check_if_not_connected

from robot_rl.envs.sim.cameras import Canvas, SimCamera
from robot_rl.envs.sim.so101.cube_lift import HOME_RAD, MOTORS, CubeLiftScene
from robot_rl.settings.schema.lerobot import TWIN_TYPE
from robot_rl.settings.schema.task import SceneSettings

LEADER_TYPE = f"{TWIN_TYPE}_leader"
CAMERAS = "wrist", "front"
_FEATURES = {f"{name}.pos": float for name in MOTORS}
_COUNT_RAD = 2 * np.pi / 4096  # Of an encoder.
_JAW_CLOSED_RAD, _JAW_OPEN_RAD = -0.02, 1.745
_UNITS_RAD = np.r_[[np.radians(1)] * 5, (_JAW_OPEN_RAD - _JAW_CLOSED_RAD) / 100]
_ZEROS_RAD = np.r_[np.zeros(5), _JAW_CLOSED_RAD]


def _as_read(angles_rad: np.ndarray) -> dict[str, float]:
    positions = (np.round(angles_rad / _COUNT_RAD) * _COUNT_RAD - _ZEROS_RAD) / _UNITS_RAD
    return dict(zip(_FEATURES, positions.tolist(), strict=True))


def _as_angles_rad(positions: dict[str, float]) -> np.ndarray:
    return np.array([positions[key] for key in _FEATURES]) * _UNITS_RAD + _ZEROS_RAD


class _Simulated:
    """What the two have in common. They need no calibration."""

    action_features = _FEATURES
    is_connected, is_calibrated = False, True

    @check_if_already_connected
    def connect(self, calibrate: bool = True) -> None:
        self.is_connected = True

    def calibrate(self) -> None:
        pass

    def configure(self) -> None:
        pass

    @check_if_not_connected
    def disconnect(self) -> None:
        self.is_connected = False


@RobotConfig.register_subclass(TWIN_TYPE)
@dataclass
class So101TwinConfig(RobotConfig):
    image_size_px: int = 128
    delay_s: float = 0.04  # From a goal to the servo's response.
    disable_torque_on_disconnect: bool = False


class So101Twin(_Simulated, Robot):
    """Its time passes only in `advance`."""

    config_class, name = So101TwinConfig, TWIN_TYPE

    def __init__(self, config: So101TwinConfig) -> None:
        super().__init__(config)
        self.config = config
        self.load(SceneSettings("cube_lift", spread_m=0, spread_rad=0))

    def load(self, settings: SceneSettings) -> None:
        self.scene = scene = CubeLiftScene(settings)
        self._cameras: dict[str, SimCamera] = {}
        # Each angle is that of a motor, plus that of its backlash.
        joints = [scene.model.joint(index) for index in range(scene.model.njnt - 1)]
        self._sums = np.array([[joint.name.startswith(m) for joint in joints] for m in MOTORS])
        self.rest()

    def rest(self) -> None:
        """Puts the arm in its home posture at once."""
        self.scene.rest_arms()
        self.scene.data.ctrl[:], self._goals = HOME_RAD, deque[tuple[float, np.ndarray]]()
        mujoco.mj_forward(self.scene.model, self.scene.data)
        self._pictured = b""

    def advance(self, duration_s: float) -> None:
        model, data = self.scene.model, self.scene.data
        for _ in range(round(duration_s / model.opt.timestep)):
            while self._goals and self._goals[0][0] <= data.time:
                data.ctrl[:] = self._goals.popleft()[1]
            mujoco.mj_step(model, data)
        mujoco.mj_forward(model, data)

    @property
    def observation_features(self) -> dict[str, Any]:
        size_px = self.config.image_size_px
        return _FEATURES | dict.fromkeys(CAMERAS, (size_px, size_px, 3))

    @check_if_not_connected
    def get_observation(self) -> dict[str, Any]:
        positions = self.scene.data.qpos
        if positions.tobytes() != self._pictured:  # It is read several times a step.
            self._pictured, self._frames = positions.tobytes(), self._render()
        return _as_read(self._sums @ positions[~self.scene.is_loose]) | self._frames

    @check_if_not_connected
    def send_action(self, action: dict[str, float]) -> dict[str, float]:
        self._goals.append((self.scene.data.time + self.config.delay_s, _as_angles_rad(action)))
        return action

    def _render(self) -> dict[str, np.ndarray]:
        model, data, size_px = self.scene.model, self.scene.data, self.config.image_size_px
        if not self._cameras:
            canvas = Canvas(model)
            self._cameras = {n: SimCamera(model, data, canvas, n, size_px) for n in CAMERAS}
        return {name: camera.read().pixels for name, camera in self._cameras.items()}


@TeleoperatorConfig.register_subclass(LEADER_TYPE)
@dataclass
class So101TwinLeaderConfig(TeleoperatorConfig):
    pass


class So101TwinLeader(_Simulated, Teleoperator):
    """A hand moves it by setting `angles_rad`. Under torque, it goes to its goals instead."""

    config_class, name, feedback_features = So101TwinLeaderConfig, LEADER_TYPE, _FEATURES

    def __init__(self, config: So101TwinLeaderConfig) -> None:
        super().__init__(config)
        self.angles_rad, self.has_torque = HOME_RAD.copy(), False

    def enable_torque(self) -> None:
        self.has_torque = True

    def disable_torque(self) -> None:
        self.has_torque = False

    @check_if_not_connected
    def get_action(self) -> dict[str, float]:
        return _as_read(self.angles_rad)

    @check_if_not_connected
    def send_feedback(self, feedback: dict[str, float]) -> None:
        if self.has_torque:
            self.angles_rad = _as_angles_rad(feedback)
