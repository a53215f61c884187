"""The actor's copy of the scene, when the simulator runs behind ROS in another process."""

import numpy as np

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.episode import Direction
from robot_rl.core.errors import InputError, Interrupted
from robot_rl.core.rate import RateLimiter
from robot_rl.envs.sim.suite import make_scene
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import SceneQuery, SceneState


class SimMirror:
    """A `SceneControl`, and a `Clock` that updates `scene` in each control cycle.

    It queries the simulator directly, so the ROS graph has nothing that a real robot's lacks.
    """

    def __init__(
        self, task: TaskSettings, arm: RemoteArm, rate_limiter: RateLimiter, timeout_s: float
    ) -> None:
        self.scene, self._name = make_scene(task.scene), task.scene.name
        self._arm, self._timeout_s = arm, timeout_s
        self._rate_limiter = rate_limiter
        self._link = Client(str(arm.sim_address))

    def close(self) -> None:
        self._link.close()

    def wait_for_cycle(self) -> None:
        self._rate_limiter.wait_for_cycle()

    def wait_for_sensors(self) -> None:
        self._rate_limiter.wait_for_sensors()
        self._query(SceneQuery(self.scene.fixtures() if self.scene.slip() else None))

    def restart(self) -> None:
        """Does nothing: the ROS simulator runs on in real time."""

    def shuffle(self, rng: np.random.Generator) -> None:
        scene, before = self.scene, self.scene.data.qpos.copy()
        scene.shuffle(rng)
        has_carried = not np.array_equal(before, scene.data.qpos)
        self._query(
            SceneQuery(scene.fixtures(), scene.data.qpos[scene.is_loose] if has_carried else None)
        )

    def set_direction(self, direction: Direction) -> None:
        self.scene.direction = direction

    def is_ready_to_start(self) -> bool:
        return self.scene.is_ready_to_start()

    def reset_by_hand(self, rng: np.random.Generator, free_arms: bool = False) -> None:
        """Puts the loose objects back. Only their bridges can move the arms."""
        self._query(SceneQuery())
        self.scene.put_back(rng)
        self._query(SceneQuery(loose=self.scene.data.qpos[self.scene.is_loose]))

    def _query(self, request: SceneQuery) -> None:
        if self._arm.sim_address not in (None, self._link.address):  # It was restarted.
            self._link.close()
            self._link = Client(str(self._arm.sim_address))
        state = self._link.ask(request, self._timeout_s)
        if not isinstance(state, SceneState):
            raise Interrupted("the simulator does not answer. Is `robot-rl twin` running?")
        if state.scene != self._name:
            raise InputError(
                f"task.scene.name is {self._name}, and the simulator shows {state.scene}. "
                "Start `robot-rl twin` with the same task."
            )
        self.scene.data.qpos[:], self.scene.data.qvel[:] = state.joints, state.velocities
        self.scene.place(state.fixtures)
