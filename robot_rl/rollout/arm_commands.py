"""The operator's commands for the arms: the gripper, switching arms, and the leader arm."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.actions import ARM_NAMES
from robot_rl.core.log import log
from robot_rl.core.protocols import Gripping
from robot_rl.envs.rig import Rig
from robot_rl.rollout.controls import Controls
from robot_rl.rollout.teleop import Teleoperator
from robot_rl.settings.schema.task import TaskSettings

if TYPE_CHECKING:
    from robot_rl.controllers.lerobot.leader import Leader


class ArmCommands:
    """Carries out each command, or logs why not. Commands may come before the rig is open."""

    _rig: Rig

    def __init__(
        self,
        task: TaskSettings,
        controls: Controls,
        person: Teleoperator | None,
        go_ahead: Callable[[], None],
    ) -> None:
        self._task, self._controls, self._person, self._go_ahead = task, controls, person, go_ahead
        self._leader: Leader | None = None
        self._closed = [False, False]  # For grippers that do not report their state.

    def take_rig(self, rig: Rig) -> None:
        self._rig, self._leader = rig, rig.leader
        if self._person:
            self._person.leader = rig.leader

    def poll_leader(self) -> None:
        if leader := self._leader:
            leader.poll()
            self._controls.leader_trouble = leader.trouble
            if self._controls.paused:  # What it does in a pause must not count afterwards.
                leader.anchor()

    def toggle_leader(self, phase: str) -> None:
        if not (self._person and self._leader):
            log("There is no leader arm.")
        elif self._leader.has_arm:
            self._leader.hand_back()
        elif phase in ("waiting", "episode"):
            self._leader.take_over()
        else:
            log("Not taken: the leader takes over in an episode, or to begin a demonstration.")

    def hand_back(self) -> None:
        if self._leader:
            self._leader.hand_back()

    def switch_arm(self) -> None:
        if self._person and self._task.second_arm:
            self._person.switch_arm()
            log(f"You drive the {ARM_NAMES[self._person.arm]} arm.")
        else:
            log("There is no other arm for you to drive.")

    def toggle_gripper(self, phase: str, in_episode: bool) -> None:
        person, controls = self._person, self._controls
        index = person.arm if person else 0
        if in_episode:
            if person and self._task.arms[index].gripper and not controls.paused:
                person.toggle_gripper()
            elif self._task.arms[index].gripper:  # It would change the episode, and not be stored.
                log("Within an episode the gripper works only for a person, and not in a pause.")
            else:
                log("This task has no gripper action. Use the gripper between episodes.")
        elif not controls.is_ready:
            log("The rig is not ready yet.")
        elif phase in ("reset", "preview", "saving") and not controls.paused:
            log("Not taken: pause the reset before you use the gripper.")
        else:
            self._toggle_between_episodes(index)

    def _toggle_between_episodes(self, index: int) -> None:
        arm = self._rig.arms[index]
        if not (isinstance(arm, Gripping) and (isinstance(arm, RemoteArm) or arm.read().gripper)):
            log("This arm has no gripper that moves.")
            return
        self._go_ahead()
        if (state := arm.read()).fault:
            log(f"The gripper does not move while the arm holds: {state.fault.reason}.")
            return
        self._closed[index] = not (state.gripper.closed if state.gripper else self._closed[index])
        arm.grip(self._closed[index])
        log("The gripper closes." if self._closed[index] else "The gripper opens.")
