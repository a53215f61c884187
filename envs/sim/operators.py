"""The roles of a scripted operator. Like a person, it has a reaction time and a tremor."""

from collections import deque

import numpy as np

from robot_rl.core.actions import CLOSE, MOTION_SIZE, OPEN, state_key
from robot_rl.core.episode import GRIPPER_FIELDS, Episode, Observation, Source
from robot_rl.core.protocols import GripperState, OperatorInput
from robot_rl.envs.sim.near_misses import disturbed
from robot_rl.envs.sim.progress import ProgressByAims
from robot_rl.envs.sim.scene_errors import require_fitting_move
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.sloppiness import Sloppiness
from robot_rl.scripting import Move
from robot_rl.settings.schema.root import ScriptedSettings
from robot_rl.settings.schema.task import TaskSettings

_GAIN = 0.55  # More would oscillate, given the reaction time.
_NUDGE = np.array([0.0006] * 3 + [0.003] * 3)  # Friction would swallow a smaller correction.
# With wrench actions, the spring and the damper by which it pushes towards an aim.
_STIFFNESS, _DAMPING = np.repeat([120.0, 7.0], 3), np.repeat([20.0, 0.4], 3)
_TREMOR_MEMORY = 0.6
_PROGRESS_M = 0.002
_STRAYED_M = 0.015


class Demonstrator:
    source: Source = "script"

    def __init__(
        self,
        scene: Scene,
        task: TaskSettings,
        settings: ScriptedSettings,
        rng: np.random.Generator,
    ) -> None:
        self._scene, self._task, self._settings, self._rng = scene, task, settings, rng
        self._layout, scene.control_hz = task.layout, task.control_hz
        self._progress = ProgressByAims(task.control_hz)
        # A toss is over within one reaction time. A person times it by feel, after practice.
        delay_steps = 0 if task.wrench else self._steps(settings.reaction_s)
        self._seen: deque[tuple[Move, np.ndarray]] = deque(maxlen=1 + delay_steps)
        self._tremor = np.zeros((len(task.arms), MOTION_SIZE))
        self._sloppiness = Sloppiness(task.control_hz, rng) if settings.sloppy else None

    def begin_episode(self) -> None:
        self._seen.clear()
        self._tremor[:] = 0
        if self._sloppiness:
            self._sloppiness.begin_episode()

    def act(self, observation: Observation) -> OperatorInput:
        self._read_grippers(observation)
        move, offsets = self._delayed(self._next_move())
        if self._sloppiness:
            offsets = offsets + self._sloppiness.detour()
        return OperatorInput(self._steer(move, offsets))

    @property
    def move(self) -> Move:
        """The scene's latest."""
        return self._seen[-1][0]

    def _next_move(self) -> Move:
        move = require_fitting_move(self._scene.next_move(), self._scene, self._layout)
        if move.to_go_m is not None:
            return move
        tools = [self._scene.tool(arm) for arm in self._layout.arms]
        return move._replace(to_go_m=self._progress.to_go_m(tools, move.each_aim))

    def _steps(self, duration_s: float) -> int:
        return round(duration_s * self._task.control_hz)

    def _read_grippers(self, observation: Observation) -> None:
        self._scene.grippers = [
            GripperState(*(observation.state[state_key(arm, name)][0] for name in GRIPPER_FIELDS))
            for arm in self._layout.gripper_arms
        ]

    def _delayed(self, move: Move) -> tuple[Move, np.ndarray]:
        """Returns the move of one reaction time ago, and each tool's offset to its aim then."""
        offsets = [
            self._scene.tool(arm).offset_to(aim) if aim else np.zeros(MOTION_SIZE)
            for arm, aim in enumerate(move.each_aim)
        ]
        self._seen.append((move, np.array(offsets)))
        return self._seen[0]

    def _steer(self, move: Move, offsets: np.ndarray) -> np.ndarray:
        wanted = _GAIN * offsets + _NUDGE * np.tanh(2 * offsets / _NUDGE)
        wanted *= self._scene.steering_gain
        if self._task.wrench:
            twists = np.array([self._scene.twist(arm) for arm in self._layout.arms])
            has_aim = np.array([[aim is not None] for aim in move.each_aim])
            wanted = (_STIFFNESS * offsets - _DAMPING * twists) * has_aim + move.wrench
        wanted *= self._layout.is_free / self._task.action_scale
        fresh = np.sqrt(1 - _TREMOR_MEMORY**2) * self._rng.normal(size=wanted.shape)
        self._tremor = _TREMOR_MEMORY * self._tremor + fresh
        # As on a SpaceMouse, a hard push along one axis leaks into all the others.
        effort = np.minimum(1.0, np.abs(wanted).max(axis=1, keepdims=True))
        noise = self._settings.noise * (0.1 + 0.9 * effort) * self._tremor
        if self._sloppiness:
            if self._sloppiness.is_pausing():
                return np.zeros(self._layout.size, np.float32)
            wanted = self._sloppiness.pushed(wanted, effort)
        grips = np.where(move.closed, CLOSE, OPEN)
        return self._layout.joined(self._layout.chosen(np.clip(wanted + noise, -1, 1)), grips)


class NearMisser(Demonstrator):
    """Demonstrates near misses, as negative examples for the reward classifier."""

    demo: Episode | None = None  # A success to disturb, if the scene has no near misses of its own.

    def begin_episode(self) -> None:
        super().begin_episode()
        if (own := self._scene.near_miss(self._rng)) is None:
            own = disturbed(self._scene, self._next_move, self.demo, self._rng)
        self._moves = iter(own)

    def act(self, observation: Observation) -> OperatorInput:
        self._read_grippers(observation)
        if (move := next(self._moves, None)) is None:
            return OperatorInput(end="abort")
        move = require_fitting_move(move, self._scene, self._layout)
        return OperatorInput(self._steer(*self._delayed(move)))


class Supervisor(Demonstrator):
    """Intervenes when the policy stalls or strays, and returns control at the task's next stage.

    It labels a failure when the object is out of reach, and a success only if the task's reward
    asks for the operator's key.
    """

    def begin_episode(self) -> None:
        super().begin_episode()
        self._intervention_steps_left = 0
        self._watch_afresh()

    def act(self, observation: Observation) -> OperatorInput:
        if self._scene.is_lost():
            return OperatorInput(end="failure")
        self._read_grippers(observation)
        move, offsets = self._delayed(self._next_move())
        if not self._intervention_steps_left:
            if not self._in_trouble(move.to_go_m or 0):
                return OperatorInput()
            self._intervention_steps_left = max(1, self._steps(self._settings.max_takeover_s))
            if self._sloppiness and (wrong_steps := self._sloppiness.begin_intervention()):
                self._intervention_steps_left = wrong_steps
            self._stage_at_intervention = move.stage
            self._watch_afresh()
        self._intervention_steps_left -= 1
        if move.stage > self._stage_at_intervention:
            self._intervention_steps_left = 0
        return OperatorInput(self._steer(move, offsets))

    def _watch_afresh(self) -> None:
        self._min_to_go_m = np.inf
        self._idle_steps = 0

    def _in_trouble(self, to_go_m: float) -> bool:
        self._idle_steps += 1
        if to_go_m < self._min_to_go_m - _PROGRESS_M:
            self._min_to_go_m, self._idle_steps = to_go_m, 0
        lateness = Sloppiness.LATENESS if self._sloppiness else 1
        stalled = self._idle_steps >= self._steps(lateness * self._settings.patience_s)
        return stalled or to_go_m > self._min_to_go_m + lateness * _STRAYED_M
