"""A Meta-World task as IBRL (Hu et al., 2023) sets it up: one camera, and a sparse reward.

Unlike IBRL's, the policy also gets the hand's position and opening, as any robot's would.
"""

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

SIZE_PX, REPEATS, MAX_STEPS = 96, 2, 100
CAMERA, CAMERA_M = "corner2", (0.75, 0.075, 0.7)
ARM_MESHES = ["pedestal", "base", "head", "l0", "l1", "l2", "l3", "l4", "l5", "l6", "eGripperBase"]
MESH_CELL_M = 0.02  # A pixel is about 0.014 m wide at the hand.


class MetaWorld(gymnasium.Env):
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (SIZE_PX, SIZE_PX, 3), np.uint8),
        hand=spaces.Box(-2, 2, (4,), np.float32),
    )
    action_space = spaces.Box(-1, 1, (4,), np.float32)

    def __init__(self, name: str) -> None:
        self._env = env = ALL_V3_ENVIRONMENTS[f"{name}-v3"]()
        self._expert = ENV_POLICY_MAP[f"{name}-v3"]()
        # A new layout at each reset, drawn from our seed.
        env._freeze_rand_vec, env._set_task_called, env.seeded_rand_vec = False, True, True
        # The expert needs the goal, which the cached bounds would clip to zero.
        env._partially_observable = False
        vars(env).pop("sawyer_observation_space", None)
        env.model.camera(CAMERA).pos = CAMERA_M
        env.model.vis.quality.offsamples = 0
        _simplify_arm(env.model)
        self._renderer = mujoco.Renderer(env.model, SIZE_PX, SIZE_PX)
        for effect in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._renderer.scene.flags[effect] = False

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self._env.np_random = self.np_random
        self._full_state, _ = self._env.reset()
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        for _ in range(REPEATS):
            self._full_state, *_, info = self._env.step(action)
            if success := bool(info["success"]):
                break
        return self._observation(), float(success), success, False, {"success": success}

    def expert_action(self) -> np.ndarray:
        """Meta-World's scripted expert, which reads the simulator's state."""
        return np.clip(self._expert.get_action(self._full_state.copy()), -1, 1)

    def close(self) -> None:
        self._renderer.close()

    def _observation(self) -> dict:
        self._renderer.update_scene(self._env.data, CAMERA)
        upright = self._renderer.render()[::-1].copy()
        return {"image": upright, "hand": self._full_state[:4].astype(np.float32)}


def _simplify_arm(model: mujoco.MjModel) -> None:
    """Draws the arm with fewer triangles, which took most of a step's time. No physics changes."""
    for mesh in map(model.mesh, ARM_MESHES):
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        cells = np.floor(vertices / MESH_CELL_M)
        _, firsts, cell_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        own = slice(mesh.faceadr[0], mesh.faceadr[0] + mesh.facenum[0])
        model.mesh_face[own] = faces = firsts[cell_of][model.mesh_face[own]]
        _, kept = np.unique(faces, axis=0, return_index=True)
        kept = kept[(faces[kept] != np.roll(faces[kept], 1, axis=1)).all(axis=1)]
        for table in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
            table[own][: len(kept)] = table[own][kept]
        model.mesh_facenum[mesh.id] = len(kept)


gymnasium.register("MetaWorld-v0", MetaWorld, max_episode_steps=MAX_STEPS)
