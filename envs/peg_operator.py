"""Scripted operators for `peg_insert`. They read the simulator's state, late and unsteadily."""

from collections import deque

import numpy as np

from robot_rl.core.episode import ACTION_SIZE, Observation, Source
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import OperatorInput
from robot_rl.core.settings import ScriptedSettings
from robot_rl.core.task_settings import TaskSettings
from robot_rl.envs.peg_scene import HOLE_DEPTH_M, PEG_REACH_M, SOCKET_WIDTH_M, PegScene

_GAIN = 0.55  # More would oscillate, given the reaction time.
_NUDGE = 0.03  # Added to small corrections, which friction would swallow.
_TREMOR_MEMORY = 0.6
_ENTERED_M = 0.001
_PROGRESS_M = 0.002
_STRAYED_M = 0.015
_METRES_PER_RAD = 0.02  # To weigh a turn against a shift.


class Demonstrator:
    """Inserts the peg: lines it up over the hole, feels for the mouth, and pushes home."""

    source: Source = "script"

    def __init__(
        self,
        scene: PegScene,
        task: TaskSettings,
        settings: ScriptedSettings,
        rng: np.random.Generator,
    ) -> None:
        self._scene, self._task, self._settings, self._rng = scene, task, settings, rng
        self._seen: deque[Pose] = deque(maxlen=1 + self._steps(settings.reaction_s))
        self._tremor = np.zeros(ACTION_SIZE)

    def begin_episode(self) -> None:
        self._seen.clear()
        self._tremor = np.zeros(ACTION_SIZE)

    def act(self, observation: Observation) -> OperatorInput:
        return OperatorInput(self._insert(self._look()))

    def _steps(self, duration_s: float) -> int:
        return round(duration_s * self._task.control_hz)

    def _look(self) -> Pose:
        """Where the tip was, a reaction time ago."""
        self._seen.append(self._scene.tip())
        return self._seen[0]

    def _insert(self, tip: Pose) -> np.ndarray:
        mouth = self._scene.mouth()
        off = mouth.offset_to(tip)
        sideways_m, depth_m = np.linalg.norm(off[:2]), off[2]
        misfit_m = sideways_m + _METRES_PER_RAD * np.linalg.norm(off[3:])
        if depth_m > _ENTERED_M and sideways_m > SOCKET_WIDTH_M / 4:
            aim = [*off[:2], -0.03]  # Beside the socket: straight up first.
        elif depth_m > _ENTERED_M:
            aim = [0, 0, depth_m + 0.03]
        else:  # Down a funnel, which ends in a light press on the rim.
            aim = [0, 0, max(0.005 - 2 * misfit_m, -0.002 - misfit_m / 4)]
        return self._steer(tip, mouth.moved(np.array([*aim, 0, 0, 0])))

    def _steer(self, tip: Pose, goal: Pose) -> np.ndarray:
        to_tool = np.array([0, 0, -PEG_REACH_M, 0, 0, 0])
        error = tip.moved(to_tool).offset_to(goal.moved(to_tool)) / self._task.action_scale
        wanted = _GAIN * error + _NUDGE * np.tanh(2 * error / _NUDGE)
        fresh = np.sqrt(1 - _TREMOR_MEMORY**2) * self._rng.normal(size=ACTION_SIZE)
        self._tremor = _TREMOR_MEMORY * self._tremor + fresh
        # As on a SpaceMouse, a hard push along one axis leaks into all the others.
        effort = min(1.0, np.abs(wanted).max())
        noise = self._settings.noise * (0.1 + 0.9 * effort) * self._tremor
        return np.clip(wanted + noise, -1, 1).astype(np.float32)


class NearMisser(Demonstrator):
    """Shows what success is not: rests on the rim, goes down beside the socket, stops halfway."""

    def begin_episode(self) -> None:
        super().begin_episode()
        rng = self._rng
        bearing = rng.uniform(0, 2 * np.pi)
        outwards = np.array([np.cos(bearing), np.sin(bearing)])
        rim_m = outwards * rng.uniform(0.002, 0.012)
        beside_m = outwards / np.abs(outwards).max() * (SOCKET_WIDTH_M / 2 + 0.015)
        askew_rad = rng.uniform(-1, 1, 3) * [0.05, 0.05, 0.15]
        plan = [(1.2, [*rim_m, -0.003, *askew_rad]), (0.8, [*rim_m, 0.01, *askew_rad])]
        if rng.random() < 0.5:
            plan += [(1.0, [*beside_m, -0.008, 0, 0, 0]), (1.3, [*beside_m, 0.04, 0, 0, 0])]
        else:
            partway_m = rng.uniform(0.4, 0.75) * HOLE_DEPTH_M
            plan += [
                (0.4, [*rim_m, -0.004, 0, 0, 0]),
                (1.2, [0, 0, 0.001, 0, 0, 0]),
                (2.0, [0, 0, partway_m, 0, 0, 0]),
            ]
        self._aims = deque(aim for span_s, aim in plan for _ in range(self._steps(span_s)))

    def act(self, observation: Observation) -> OperatorInput:
        goal = self._scene.mouth().moved(np.array(self._aims.popleft()))
        return OperatorInput(self._steer(self._look(), goal), None if self._aims else "abort")


class Supervisor(Demonstrator):
    """Watches the policy, takes over when it stalls or strays, and hands back at the hole."""

    def begin_episode(self) -> None:
        super().begin_episode()
        self._takeover_steps_left = 0
        self._watch_afresh()

    def act(self, observation: Observation) -> OperatorInput:
        tip = self._look()
        off = self._scene.mouth().offset_to(tip)
        sideways_m, depth_m = float(np.linalg.norm(off[:2])), off[2]
        entered = depth_m > _ENTERED_M and sideways_m < SOCKET_WIDTH_M / 4
        if not self._takeover_steps_left:
            # Going down counts as progress only as far as the rim, unless it is into the hole.
            to_go_m = sideways_m + (-depth_m if entered else abs(depth_m))
            if not self._in_trouble(to_go_m):
                return OperatorInput()
            self._takeover_steps_left = max(1, self._steps(self._settings.max_takeover_s))
            self._entered_at_takeover = entered
            self._watch_afresh()
        self._takeover_steps_left -= 1
        if entered and not self._entered_at_takeover:
            self._takeover_steps_left = 0
        return OperatorInput(self._insert(tip))

    def _watch_afresh(self) -> None:
        self._least_to_go_m = np.inf
        self._idle_steps = 0

    def _in_trouble(self, to_go_m: float) -> bool:
        self._idle_steps += 1
        if to_go_m < self._least_to_go_m - _PROGRESS_M:
            self._least_to_go_m, self._idle_steps = to_go_m, 0
        stalled = self._idle_steps >= self._steps(self._settings.patience_s)
        return stalled or to_go_m > self._least_to_go_m + _STRAYED_M
