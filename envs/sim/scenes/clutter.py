"""`peg_insert_cluttered`: a thin socket among other things, under changing light."""

import zlib

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.envs.sim.scenes.peg import HOLE_WIDTH_M, SOCKET_CENTRE_M, PegScene
from robot_rl.envs.sim.scenes.scene import SensorFlaws

_BOX, _CYLINDER = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER
_BALL, _EGG = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_ELLIPSOID
# Half sizes in millimetres. The first is a solid double of the socket.
_USUAL = [(_BOX, size) for size in ([13, 13, 16], [8, 8, 8], [16, 6, 5], [10, 7, 14], [14, 11, 3])]
_USUAL += [(_CYLINDER, [radius, half, half]) for radius, half in ((13, 15), (6, 12), (15, 4))]
_UNFAMILIAR = [(_BALL, [radius] * 3) for radius in (7, 10, 13, 16)]
_UNFAMILIAR += [(_EGG, size) for size in ([18, 6, 6], [9, 9, 17], [17, 12, 7], [15, 5, 13])]
_AREA_M = 0.08  # To each side: about what the cameras see from the start.
_FROM_SOCKET_M, _APART_M = 0.045, 0.032  # Between centres.
_LIGHT_LEVELS, _UNFAMILIAR_LEVELS = [(0.65, 1.35)], [(0.45, 0.6), (1.4, 1.6)]
_LIGHT_TILT_RAD, _TINT = 1.0, 0.15
_TEXTURE_PX = 256


class ClutteredPegScene(PegScene):
    socket_width_m = HOLE_WIDTH_M + 2 * 0.003
    flaws = SensorFlaws(pixel_noise=5.0, wrench_noise=(0.5, 0.03), wrench_bias=(2.0, 0.15))

    def shuffle(self, rng: np.random.Generator) -> None:
        rows = [self.scattered(rng, SOCKET_CENTRE_M)]
        while len(rows) < self.model.nmocap:
            place_m = SOCKET_CENTRE_M + np.append(rng.uniform(-_AREA_M, _AREA_M, 2), 0)
            gaps_m = np.linalg.norm(np.array(rows)[:, :3] - place_m, axis=1)
            if gaps_m[0] > _FROM_SOCKET_M and gaps_m.min() > _APART_M:
                yaw = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)])
                rows.append(np.r_[place_m, yaw.as_quat(scalar_first=True)])
        self.place(np.array(rows))
        self._allow_a_slip(rng)

    def place(self, fixtures: np.ndarray) -> None:
        """Places the fixtures. Their positions seed the looks, so a remote copy needs only them."""
        if not np.array_equal(fixtures[1:, :3], self.data.mocap_pos[1:]):
            self.noise = np.random.default_rng(zlib.crc32(fixtures[1:, :3].tobytes()))
            self._randomise_looks(self.noise)
        super().place(fixtures)

    def _randomise_looks(self, rng: np.random.Generator) -> None:
        model = self.model
        for index in range(model.nmocap - 1):
            model.geom(f"distractor{index}").rgba[:3] = rng.uniform(0, 1, 3)
        levels = _UNFAMILIAR_LEVELS if self._settings.unfamiliar else _LIGHT_LEVELS
        level, tint = rng.uniform(*rng.choice(levels)), rng.uniform(1 - _TINT, 1 + _TINT, 3)
        light = level * tint
        tilt_rad, bearing_rad = rng.uniform(0, _LIGHT_TILT_RAD), rng.uniform(0, 2 * np.pi)
        model.light_dir[0] = Rotation.from_euler("xz", [tilt_rad, bearing_rad]).apply([0, 0, -1])
        model.light_diffuse[0] = 0.5 * light
        model.vis.headlight.ambient, model.vis.headlight.diffuse = 0.35 * light, 0.3 * light
        self.wrench_bias = rng.uniform(-1, 1, 6) * np.repeat(self.flaws.wrench_bias, 3)

    def furnish(self, spec: mujoco.MjSpec) -> None:
        super().furnish(spec)
        shapes = _UNFAMILIAR if self._settings.unfamiliar else _USUAL
        for index, (kind, size_mm) in enumerate(shapes):
            size_m = np.array(size_mm) / 1000
            body = spec.worldbody.add_body(mocap=True, pos=[0.8, 0.05 * index, 0])
            body.add_geom(name=f"distractor{index}", type=kind, size=size_m, pos=[0, 0, size_m[2]])
        flat = mujoco.mjtTexture.mjTEXTURE_2D
        texture = spec.add_texture(name="worn", type=flat, width=_TEXTURE_PX, height=_TEXTURE_PX)
        texture.data = _worn_surface().tobytes()
        material = spec.add_material(name="worn", texrepeat=[4, 4], texuniform=True, specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "worn"
        table = spec.geom("table")
        table.material, table.rgba = "worn", np.ones(4)


def _worn_surface() -> np.ndarray:
    """Returns the table's texture of stains, grain and speckle. It is the same in every episode."""
    rng, size = np.random.default_rng(0), (_TEXTURE_PX, _TEXTURE_PX)
    surface = np.full((*size, 3), [150.0, 130, 105])
    for cells, strength in (((8, 8, 3), 14), ((16, 16), 22), ((96, 10), 22), ((128, 128), 18)):
        layer = cv2.resize(rng.normal(0, strength, cells), size, interpolation=cv2.INTER_CUBIC)
        surface += np.atleast_3d(layer)
    return surface.clip(0, 255).astype(np.uint8)
