"""The base class of simulated scenes. Poses are in the world frame, the first arm's base."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from robot_rl.core.episode import Direction
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import GripperState
from robot_rl.envs.sim.arm import HOME_RAD, SECOND, fr3_spec
from robot_rl.envs.sim.hand import WIDEST_M, free_fingers
from robot_rl.scripting import POINTING_DOWN, Move
from robot_rl.settings.schema.task import SceneSettings

BOARD_TOP_M = 0.03  # Loose things lie on a board, so the tool stays within a workcell's limits.
RELEASED_OPENING = 0.6
_HANDS = 2  # A contact bit of their own, so that two hands collide with each other.
_WIDE_TILT_RAD, _WIDE_FOVY_DEG = 0.7, 75


class SensorFlaws(NamedTuple):
    """A scene's sensor noise. A scene that has any also gets its frames one step late."""

    pixel_noise: float  # Standard deviation, of 255.
    wrench_noise: tuple[float, float]  # The same, in N and Nm.
    wrench_bias: tuple[float, float]  # The maximum on each axis. It is drawn for each episode.


class Scene(abc.ABC):
    """A task's objects. Only `shuffle`, `slip` and `put_back` set state; the rest is physics."""

    second_base: Pose | None = None  # Where a second arm stands.
    held_width_m: float | None = None  # Of an object fixed in the hand. None: the fingers move.
    flaws: SensorFlaws | None = None
    overview_m = (0.83, -0.33, 0.38)
    overview_axes = (1.0, 1.0, 0.0, -0.34, 0.34, 1.0)  # The overview camera's right and up.
    steering_gain = 1.0  # The scripted operator's. Less suits an arm that makes each step at once.
    # The scripted operator sets these two.
    grippers: Sequence[GripperState] = ()
    control_hz = 10.0

    def __init__(self, settings: SceneSettings) -> None:
        self._settings = settings
        self.direction: Direction = "forward"
        self.noise, self.wrench_bias = np.random.default_rng(0), np.zeros(6)
        spec = self.robot_spec()
        _add_room(spec)
        # For videos. No packaged task shows it to a policy or a classifier.
        spec.worldbody.add_camera(
            name="overview", pos=self.overview_m, xyaxes=self.overview_axes, fovy=42
        )
        if self.second_base:
            self._add_second_arm(spec, self.second_base)
        self.furnish(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.is_loose = np.ones(self.model.nq, bool)  # Marks the entries of qpos that are no arm's.
        self.rest_arms()
        mujoco.mj_forward(self.model, self.data)

    @abc.abstractmethod
    def furnish(self, spec: mujoco.MjSpec) -> None:
        """Builds the scene: adds the task's objects to `spec`, which has the arm and the table."""

    @abc.abstractmethod
    def shuffle(self, rng: np.random.Generator) -> None:
        """Places the fixtures at random."""

    @abc.abstractmethod
    def succeeded(self) -> bool:
        """Whether the task is done, by the simulator's exact state."""

    def next_pose(self) -> Pose:
        """With one arm and no gripper, where the scripted operator should take the tool."""
        raise NotImplementedError

    def next_move(self) -> Move:
        """What the scripted operator should do from here. It may be asked in any state."""
        return Move(self.next_pose())

    def near_miss(self, rng: np.random.Generator) -> Iterable[Move | Pose] | None:
        """Each step of an attempt that just fails. None disturbs a demonstration."""
        return None

    def slip(self) -> bool:
        """Moves the fixture by `slip_m` if the moment has come, and says whether it did."""
        return False

    def is_ready_to_start(self) -> bool:
        """Whether the objects are where an episode may begin. If not, `put_back` is called."""
        return not self.succeeded()

    def is_lost(self) -> bool:
        """Whether the object is where no arm can get it back."""
        return False

    def put_back(self, rng: np.random.Generator) -> None:
        """Returns the loose objects to their places, as a manual reset would."""
        self.set_loose(self.model.qpos0[self.is_loose])

    def robot_spec(self) -> mujoco.MjSpec:
        spec = fr3_spec()
        if self.held_width_m:
            spec.body("left_finger").pos[1] = self.held_width_m / 2
            spec.body("right_finger").pos[1] = -self.held_width_m / 2
        else:
            free_fingers(spec)
            aim_cameras_at_fingers(spec)
            spec.option.impratio = 10  # Or a held part creeps out of the fingers.
        return spec

    def rest_arms(self) -> None:
        """Puts the arms in their home posture, and marks their entries in `is_loose`."""
        for prefix in ("", SECOND) if self.second_base else ("",):
            first = self.model.joint(f"{prefix}joint1").qposadr[0]
            self.data.qpos[first : first + 7] = HOME_RAD
            self.is_loose[first : first + (7 if self.held_width_m else 9)] = False

    def fixtures(self) -> np.ndarray:
        """Returns one row of xyz and wxyz for each fixture."""
        return np.hstack([self.data.mocap_pos, self.data.mocap_quat])

    def place(self, fixtures: np.ndarray) -> None:
        self.data.mocap_pos[:], self.data.mocap_quat[:] = fixtures[:, :3], fixtures[:, 3:]
        mujoco.mj_forward(self.model, self.data)

    def set_loose(self, positions: np.ndarray) -> None:
        self.data.qpos[self.is_loose] = positions
        self.data.qvel[self.is_loose[self.model.jnt_qposadr[self.model.dof_jntid]]] = 0
        mujoco.mj_forward(self.model, self.data)

    def tool(self, arm: int = 0) -> Pose:
        return self.pose_of(f"{SECOND if arm else ''}tool")

    def twist(self, arm: int = 0) -> np.ndarray:
        """The tool's linear and then angular velocity, along its own axes."""
        tool, angular_first = self.model.body(f"{SECOND if arm else ''}tool").id, np.empty(6)
        mujoco.mj_objectVelocity(
            self.model, self.data, mujoco.mjtObj.mjOBJ_XBODY, tool, angular_first, 1
        )
        return np.roll(angular_first, 3)

    def part(self, name: str) -> Pose:
        """A body's pose, with z down like that of a tool which points at it."""
        body = self.pose_of(name)
        return Pose(body.position_m, body.rotation * POINTING_DOWN)

    def opening(self, arm: int = 0) -> float:
        return 2 * float(self.data.joint(f"{SECOND if arm else ''}left_finger").qpos[0]) / WIDEST_M

    def pose_of(self, name: str) -> Pose:
        """A body's pose."""
        body = self.data.body(name)
        return Pose(body.xpos.copy(), Rotation.from_quat(body.xquat, scalar_first=True))

    def lasting(self, duration_s: float) -> range:
        """The control steps of that duration, for a near miss."""
        return range(round(duration_s * self.control_hz))

    def until_stage(self, stage: int) -> Iterator[Move]:
        """Does the task up to that stage, for a near miss."""
        while (move := self.next_move()).stage < stage:
            yield move

    @staticmethod
    def add_camera(
        spec: mujoco.MjSpec, name: str, at_m: ArrayLike, looks_at_m: ArrayLike, fovy_deg: float = 45
    ) -> None:
        """Adds a fixed, upright camera, which `task.cameras` can then name."""
        ahead = np.subtract(looks_at_m, at_m)
        right = np.cross(ahead, [0, 0, 1]) if np.any(ahead[:2]) else np.array([0, 1, 0])
        axes = [*right, *np.cross(right, ahead)]
        spec.worldbody.add_camera(name=name, pos=at_m, xyaxes=axes, fovy=fovy_deg)

    def _add_second_arm(self, spec: mujoco.MjSpec, base: Pose) -> None:
        second = self.robot_spec()
        for one in (spec, second):
            for geom in one.geoms:
                if geom.contype and geom.parent.name != "world":
                    geom.contype |= _HANDS if one is spec else 0
                    geom.conaffinity |= _HANDS if one is second else 0
        wxyz = base.rotation.as_quat(scalar_first=True)
        frame = spec.worldbody.add_frame(pos=base.position_m, quat=wxyz)
        spec.attach(second, prefix=SECOND, frame=frame)

    def scattered(self, rng: np.random.Generator, centre_m: ArrayLike) -> np.ndarray:
        """Returns a random xyz and wxyz around `centre_m`, within the scene's spread."""
        shift_m = np.append(rng.uniform(-1, 1, 2) * self._settings.spread_m, 0)
        yaw = Rotation.from_rotvec([0, 0, rng.uniform(-1, 1) * self._settings.spread_rad])
        return np.concatenate([centre_m + shift_m, yaw.as_quat(scalar_first=True)])


def aim_cameras_at_fingers(spec: mujoco.MjSpec) -> None:
    """Widens and tilts the wrist cameras, for work that happens at the fingertips."""
    cos, sin = np.cos(_WIDE_TILT_RAD), np.sin(_WIDE_TILT_RAD)
    for name, side in (("wrist_front", 1), ("wrist_back", -1)):
        camera = spec.camera(name)
        camera.alt.xyaxes, camera.fovy = [0, side, 0, side * cos, 0, sin], _WIDE_FOVY_DEG


def add_board(spec: mujoco.MjSpec, centre_x_m: float = 0.5) -> None:
    half_m = BOARD_TOP_M / 2
    spec.worldbody.add_geom(
        pos=[centre_x_m, 0, half_m], size=[0.33, 0.3, half_m], rgba=[0.78, 0.76, 0.7, 1]
    )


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
        spec.find_default("sun"),
        dir=[-0.3, 0.5, -1],
        diffuse=[0.5] * 3,
        specular=[0] * 3,
        castshadow=False,
    )
