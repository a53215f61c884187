"""The world of `peg_insert`: a square peg held in the hand, and a socket on a table."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.twin_arm import fr3_spec
from robot_rl.core.geometry import Pose
from robot_rl.core.task_settings import SceneSettings

PEG_WIDTH_M = 0.020
PEG_REACH_M = 0.050  # From the tool frame to the peg's tip.
HOLE_WIDTH_M = 0.021  # No chamfer.
HOLE_DEPTH_M = 0.030
SOCKET_WIDTH_M = 0.060
SOCKET_HEIGHT_M = 0.035
SEATED_WITHIN_M = 0.003  # Of the hole's floor.
_SOCKET_CENTRE_M = np.array([0.5, 0.0, 0.0])
_POINTING_DOWN = Rotation.from_quat([1, 0, 0, 0])


class PegScene:
    def __init__(self, settings: SceneSettings) -> None:
        self._settings = settings
        spec = fr3_spec()
        _add_room(spec)
        _add_peg(spec)
        _add_socket(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)

    def shuffle(self, rng: np.random.Generator) -> None:
        shift_m = np.append(rng.uniform(-1, 1, 2) * self._settings.spread_m, 0)
        yaw = Rotation.from_rotvec([0, 0, rng.uniform(-1, 1) * self._settings.spread_rad])
        self.place(np.array([[*(_SOCKET_CENTRE_M + shift_m), *yaw.as_quat(scalar_first=True)]]))

    def fixtures(self) -> np.ndarray:
        """A row each: xyz and wxyz."""
        return np.hstack([self.data.mocap_pos, self.data.mocap_quat])

    def place(self, fixtures: np.ndarray) -> None:
        self.data.mocap_pos[:], self.data.mocap_quat[:] = fixtures[:, :3], fixtures[:, 3:]
        mujoco.mj_forward(self.model, self.data)

    def tip(self) -> Pose:
        """The pose of the peg's tip."""
        tool = self.data.body("tool")
        pose = Pose(tool.xpos.copy(), Rotation.from_quat(tool.xquat, scalar_first=True))
        return pose.moved(np.array([0, 0, PEG_REACH_M, 0, 0, 0]))

    def mouth(self) -> Pose:
        """The pose of the tip as it enters the hole: z points into the socket."""
        yaw = Rotation.from_quat(self.data.mocap_quat[0], scalar_first=True)
        return Pose(self.data.mocap_pos[0] + [0, 0, SOCKET_HEIGHT_M], yaw * _POINTING_DOWN)

    def succeeded(self) -> bool:
        """The simulator's truth: the peg is in the hole, and seated."""
        x_m, y_m, depth_m = self.mouth().offset_to(self.tip())[:3]
        in_hole = max(abs(x_m), abs(y_m)) < HOLE_WIDTH_M / 2
        return bool(in_hole and depth_m >= HOLE_DEPTH_M - SEATED_WITHIN_M)


def _add_room(spec: mujoco.MjSpec) -> None:
    world = spec.worldbody
    world.add_geom(name="table", pos=[0.3, 0, -0.02], size=[1, 1, 0.02], rgba=[0.7, 0.64, 0.55, 1])
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
        rgb1=[0.8, 0.83, 0.87],
        rgb2=[0.8, 0.83, 0.87],
        width=4,
        height=24,
    )
    world.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=[-0.3, 0.5, -1],
        diffuse=[0.5] * 3,
        specular=[0] * 3,
        castshadow=False,
    )
    # For videos. No policy or classifier sees it.
    world.add_camera(
        name="overview", pos=[0.83, -0.33, 0.38], xyaxes=[1, 1, 0, -0.34, 0.34, 1], fovy=42
    )


def _add_peg(spec: mujoco.MjSpec) -> None:
    half_width_m, half_length_m = PEG_WIDTH_M / 2, 0.035
    spec.body("left_finger").pos[1] = half_width_m
    spec.body("right_finger").pos[1] = -half_width_m
    peg = spec.body("tool").add_body(name="peg", gravcomp=1)
    peg.add_geom(
        name="peg",
        pos=[0, 0, PEG_REACH_M - half_length_m],
        size=[half_width_m, half_width_m, half_length_m],
        conaffinity=0,
        rgba=[0.9, 0.45, 0.1, 1],
    )


def _add_socket(spec: mujoco.MjSpec) -> None:
    socket = spec.worldbody.add_body(name="socket", mocap=True, pos=_SOCKET_CENTRE_M)
    outer_m, inner_m, height_m = SOCKET_WIDTH_M / 2, HOLE_WIDTH_M / 2, SOCKET_HEIGHT_M / 2
    centre_m, wall_m = (outer_m + inner_m) / 2, (outer_m - inner_m) / 2
    blue = [0.15, 0.35, 0.8, 1]
    # The walls overlap at the corners, which leaves no seam for the peg to catch on.
    for side in (-centre_m, centre_m):
        socket.add_geom(pos=[side, 0, height_m], size=[wall_m, outer_m, height_m], rgba=blue)
        socket.add_geom(pos=[0, side, height_m], size=[outer_m, wall_m, height_m], rgba=blue)
    floor_m = (SOCKET_HEIGHT_M - HOLE_DEPTH_M) / 2
    socket.add_geom(pos=[0, 0, floor_m], size=[centre_m, centre_m, floor_m], rgba=blue)
