"""An opened rig: the arms, cameras and clock that `record`, `train` and `eval` use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from robot_rl.core.protocols import Arm, Camera, Clock, Operator, Reward, SceneControl
from robot_rl.envs.reset import Surroundings
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.settings.schema.task import TaskSettings

if TYPE_CHECKING:  # A real rig loads no MuJoCo, and only LeRobot's loads Pinocchio.
    from robot_rl.controllers.lerobot.leader import Leader
    from robot_rl.envs.sim.scenes.scene import Scene


@dataclass(frozen=True)
class Rig:
    task: TaskSettings
    arms: Sequence[Arm]
    cameras: Mapping[str, Camera]
    clock: Clock
    scene: SceneControl | None = None
    truth: "Scene | None" = None  # The simulator's scene, for scripted operators and labels.
    home_every_episodes: int | None = None
    # For the operator alone. Nothing waits for one, and nothing learns from it.
    overviews: Mapping[str, Camera] = field(default_factory=dict)
    leader: "Leader | None" = None
    # How a scripted operator's input reaches the arm.
    scripted: Callable[[Operator], Operator] = lambda script: script

    @property
    def arm(self) -> Arm:
        return self.arms[0]

    def hold(self) -> None:
        for arm in self.arms:
            arm.hold()

    def env(
        self,
        reward: Reward,
        ask_person: Callable[[str], None] | None = None,
        is_paused: Callable[[], bool] = lambda: False,
        render_mode: str | None = None,
    ) -> RobotEnv:
        around = Surroundings(self.scene, ask_person, is_paused, self.home_every_episodes)
        return RobotEnv(self.task, self.arms, self.cameras, self.clock, reward, around, render_mode)
