"""The robot session. Every motion passes through it, so the operator can pause or stop it."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.episode import Direction, Episode, Judge, Kind
from robot_rl.core.errors import Interrupted, Stopped
from robot_rl.core.log import log
from robot_rl.core.protocols import ActionSource, Operator, Reward
from robot_rl.core.stopping import StopRequest
from robot_rl.data.labels import Asked
from robot_rl.devices.page_link import PageLink
from robot_rl.devices.spacemouse import SpaceMouse
from robot_rl.envs.factory import open_rig
from robot_rl.envs.rig import Rig
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.rollout.arm_commands import ArmCommands
from robot_rl.rollout.controls import Controls
from robot_rl.rollout.labelling import CALLS, EpisodeLabeller
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.live_view import LiveView
from robot_rl.rollout.loop import run_episode
from robot_rl.rollout.teleop import Teleoperator, input_axes
from robot_rl.settings.schema.root import Settings

CORRECTION_S = 15.0
_STOP_POLL_S = 0.005


@contextlib.contextmanager
def open_session(
    settings: Settings,
    page: PageLink | None,
    labeller: EpisodeLabeller | None = None,
    listener: SessionListener | None = None,
    keeps_uncropped: bool = False,
) -> Iterator["RobotSession"]:
    """Opens the operator's devices and the rig. After a stop request, leaving raises `Stopped`."""
    person = settings.operator.person
    with contextlib.ExitStack() as stack:
        stop, mouse = stack.enter_context(StopRequest()), None
        if person and settings.operator.name == "spacemouse":
            mouse = stack.enter_context(SpaceMouse(person.device, person.expiry_s))
        is_used = input_axes(person, settings.task) if person else None
        if is_used is not None and settings.operator.leader:  # No key moves the arm.
            is_used[:] = False
        controls, view = Controls(person, page, mouse, is_used), LiveView(page, settings)
        labeller, listener = labeller or EpisodeLabeller(calls=()), listener or SessionListener()
        session = RobotSession(settings, controls, view, stop, labeller, listener)
        opening = open_rig(
            settings, session.waiting, keeps_uncropped, session.sleep, view.is_watched
        )
        session.take_rig(stack.enter_context(opening))
        try:
            yield session
        finally:
            session.flush_label_updates()
        if session.controls.stopped:
            raise Stopped


class RobotSession:
    """Wraps the control clock. Polls the operator's input each cycle, and blocks while paused."""

    rig: Rig

    def __init__(
        self,
        settings: Settings,
        controls: Controls,
        view: LiveView,
        stop: StopRequest,
        labeller: EpisodeLabeller,
        listener: SessionListener,
    ) -> None:
        self.controls, self.view, self._stop = controls, view, stop
        self.labeller, self._listener = labeller, listener
        person, self._task = settings.operator.person, settings.task
        self.person = Teleoperator(controls, person, settings.task) if person else None
        self._arms = ArmCommands(settings.task, controls, self.person, self.go_ahead)
        self.phase = "starting"
        self.pauses = 0
        self.periods_s: list[float] = []  # Between the commands of an episode.
        self._commanded = 0.0, 0  # The time of the last command, and the pauses until then.
        self._closes_at_s = 0.0  # When the time for relabelling the last episode is over.
        controls.is_ready = False

    def take_rig(self, rig: Rig) -> None:
        self.rig = rig
        self._arms.take_rig(rig)

    def stopping(self) -> bool:
        return self._stop.requested() or self.controls.stopped

    def waiting(self) -> bool:
        """Keeps the console alive during a wait. It returns True if the wait should end."""
        self._poll_input()
        self._show_rig()
        self.controls.forget_taps()
        return self.stopping()

    def sleep(self, duration_s: float) -> None:
        """Sleeps for the rig's clock. A stop request halts a moving arm at once, in mid-cycle."""
        until_s = time.monotonic() + duration_s
        is_moving = self.phase in ("episode", "reset", "jog", "preview")
        while (left_s := until_s - time.monotonic()) > 0:
            if is_moving and (self.stopping() or self.controls.is_stop_pressed):
                self.rig.hold()
                self._poll_input()
                raise Stopped
            time.sleep(min(left_s, _STOP_POLL_S))

    def env(self, reward: Reward) -> RobotEnv:
        ask_person = self._ask_for_help if self.person else None
        rig = dataclasses.replace(self.rig, clock=self)
        return rig.env(reward, ask_person, lambda: bool(self.controls.paused))

    def wait_for_cycle(self) -> None:
        self.rig.clock.wait_for_cycle()
        self.view.note_cycle()
        self._obey_operator()

    def wait_for_sensors(self) -> None:
        self.controls.forget_taps()
        self.rig.clock.wait_for_sensors()
        if self.phase != "episode":
            self._show_rig()

    def reset(self, env: RobotEnv) -> None:
        if self._task.backward and not self.labeller.last and self.rig.scene is None:
            log(f"The first episode goes {self._direction}: the object must lie where that begins.")
        while True:
            self.flush_label_updates()
            self._obey_operator()  # The bridge asks for arming only once the operator is ready.
            self.phase = "reset"
            self._arms.hand_back()
            env.reset(options={"direction": self._direction})
            self.flush_label_updates()
            if env.direction == self._direction:  # Or the last episode was overruled meanwhile.
                return

    def wait_for_touch(self, env: RobotEnv) -> None:
        """Waits for the operator's first input, so that a demonstration begins with it."""
        while True:
            self._hold_until("waiting", lambda: bool(self.person and self.person.is_driving))
            self.go_ahead()
            with contextlib.suppress(Interrupted):
                if env.direction == self._direction:
                    return env.look_again()
            self.reset(env)

    def run(
        self,
        env: RobotEnv,
        kind: Kind,
        judge: Judge | None,
        policy: ActionSource | None = None,
        operator: Operator | None = None,
        after_step: Callable[[int], bool] = lambda steps: False,
    ) -> Episode | None:
        """Runs one episode. A trial that the operator judges waits for their label."""
        self.phase = "episode"
        watch = functools.partial(self._after_step, env, policy is None, after_step)
        episode = run_episode(env, kind, policy, self.labeller.wrap(operator), watch)
        self._arms.hand_back()
        if episode and (kind, judge, episode.end) == ("online", "operator", "timeout"):
            try:
                self._hold_until("verdict", lambda: self.labeller.call is not None)
            except Stopped:
                episode = dataclasses.replace(episode, end="abort")
        if env.direction != self._direction:
            log(f"This episode is left out: the overrule makes the direction {self._direction}.")
            episode = None
        self.phase, episode = "saving", self.labeller.close(episode, judge)
        if self.view.is_watched:  # Tell the console why updates will pause.
            self.view.show_step(self._status(), self.rig, env.observation)
        return episode

    def ask_for_verdict(self, reason: Asked, episode: Episode) -> None:
        """Shows the question about the last episode. Nothing waits for its answer."""
        self.labeller.question = reason
        self.view.keep_last_frame([frames[-1] for frames in episode.images.values()])

    def await_corrections(
        self, wait_s: float = CORRECTION_S, until: Callable[[], bool] = lambda: False
    ) -> None:
        """After a command's last episode, holds the arm while it may be relabelled.

        Each relabel restarts the wait. A pause does not, since closing the page is one.
        """
        labeller, shown = self.labeller, None
        if not (labeller.last and "overrule" in labeller.calls and self.controls.is_attended):
            return
        self.phase = "closing"
        self.rig.hold()
        while not (self.stopping() or until()):
            if labeller.last is not shown:
                shown, self._closes_at_s = labeller.last, time.monotonic() + wait_s
            if self.phase != "closing" or time.monotonic() > self._closes_at_s:
                break
            self._idle()
            self.rig.clock.wait_for_cycle()
            self.view.note_cycle()
            self._poll_input()
            self.flush_label_updates()
        self.phase = "saving"
        if self.view.is_watched:  # Tell the console why updates will pause.
            self.view.show_rig(self._status(), self.rig)

    def go_ahead(self) -> None:
        """Lets the bridge resume, since the operator has just asked for motion."""
        for arm in self.rig.arms if self.person else ():
            if isinstance(arm, RemoteArm):
                arm.resume()

    def flush_label_updates(self) -> None:
        while self.labeller.label_updates:
            self._listener.save_label(*self.labeller.label_updates.pop(0))

    @property
    def _direction(self) -> Direction:
        ended = self.labeller.as_it_ended
        return self._task.direction_after(ended) if ended else self._listener.first_direction

    def _ask_for_help(self, trouble: str) -> None:
        self.controls.pause(f"the reset needs your help. {trouble.rstrip('.')}. Then resume")
        self._obey_operator()

    def _obey_operator(self) -> None:
        self.controls.is_ready = True
        self._poll_input()
        if self.controls.paused:
            self.pauses += 1
            self.rig.hold()
            while self.controls.paused and not self.stopping():
                self._idle()
                self.rig.clock.wait_for_cycle()
                self.view.note_cycle()
                self._poll_input()
            if not self.stopping():
                self.go_ahead()
        if self.stopping():
            self.rig.hold()
            raise Stopped

    def _hold_until(self, phase: str, until: Callable[[], bool]) -> None:
        self.phase = phase
        self.rig.hold()
        self.controls.forget_taps()
        while True:
            self._idle()
            self._poll_input()
            if until():
                return
            self.wait_for_cycle()

    def _idle(self) -> None:
        with contextlib.suppress(Interrupted):  # The next motion meets the fault, and handles it.
            self.rig.clock.wait_for_sensors()
        self._show_rig()
        if self.controls.paused:
            self.controls.forget_taps()
        self.flush_label_updates()
        self._listener.while_still()

    def _poll_input(self) -> None:
        self._arms.poll_leader()
        for command in self.controls.poll():
            if command["do"] in CALLS:
                earlier = len(self.labeller.label_updates)
                self.labeller.label(command["do"], self._listener.allows_success())
                for update in self.labeller.label_updates[earlier:]:
                    self._listener.note_label(*update)
            elif command["do"] == "gripper":
                self._arms.toggle_gripper(self.phase, self.labeller.is_open)
            elif command["do"] == "switch_arm":
                self._arms.switch_arm()
            elif command["do"] == "take_over":
                self._arms.toggle_leader(self.phase)
            elif command["do"] == "resume" and self.phase == "closing":
                self.phase = "saving"
            else:
                self._listener.on_command(command)

    def _after_step(
        self, env: RobotEnv, no_policy: bool, after_step: Callable[[int], bool], steps: int
    ) -> bool:
        if steps > 1 and self._commanded[1] == self.pauses:
            self.periods_s.append(env.commanded_at_s - self._commanded[0])
        self._commanded = env.commanded_at_s, self.pauses
        if self.view.is_due:
            driver = self.labeller.source if no_policy or self.labeller.has_intervened else "policy"
            self.view.show_step(self._status() | {"driver": driver}, self.rig, env.observation)
        return after_step(steps) or self.stopping() or env.direction != self._direction

    def _show_rig(self) -> None:
        if self.view.is_due:
            self.view.show_rig(self._status(), getattr(self, "rig", None))

    def _status(self) -> dict[str, Any]:
        controls, labeller, last = self.controls, self.labeller, self.labeller.last
        return {
            "phase": self.phase,
            "arm": self.person.arm if self.person else 0,
            "closes_in_s": max(0.0, self._closes_at_s - time.monotonic()),
            "paused": controls.paused,
            "is_ready": controls.is_ready,
            "trouble": controls.trouble,
            "unchecked": controls.unchecked.tolist(),
            "used_axes": controls.is_used.tolist(),
            "axes": controls.axes.tolist(),
            "mouse_buttons": controls.mouse_buttons,
            "calls": list(labeller.calls),
            "call": labeller.call,
            "question": labeller.question,
            "last": last and {"end": last.end, "judge": last.judge, "fault": last.fault},
        } | self._listener.status()
