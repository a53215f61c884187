"""A user's guide policy, which starts episodes or takes single steps, as in jump-start RL."""

from collections.abc import Callable

import numpy as np

from robot_rl.core.episode import Observation, Source
from robot_rl.core.errors import InputError
from robot_rl.core.protocols import Operator, OperatorInput
from robot_rl.settings import plugins
from robot_rl.settings.schema.root import Settings


class Guided:
    """An `Operator`. The real operator overrides the guide, whose steps count as scripted."""

    source: Source = "script"

    def __init__(
        self,
        settings: Settings,
        operator: Operator | None,
        steps_done: Callable[[], int],
        rng: np.random.Generator,
    ) -> None:
        assert settings.guide.policy
        self._guide = plugins.build(settings.guide.policy, "guide.policy", plugins.GUIDE)
        self._settings, self._task, self._operator = settings.guide, settings.task, operator
        self._steps_done, self._rng = steps_done, rng

    def begin_episode(self) -> None:
        minutes, self._step = self._task.robot_minutes(self._steps_done()), 0
        self._strength = max(0.0, 1 - minutes / self._settings.fade_minutes)
        for each in (self._operator, self._guide):
            getattr(each, "begin_episode", lambda: None)()

    def act(self, observation: Observation) -> OperatorInput:
        self._step += 1
        given = self._operator.act(observation) if self._operator else OperatorInput()
        if self._operator and (given.action is not None or given.end):
            self.source = self._operator.source
            return given
        self.source = "script"
        is_start = self._step <= round(self._strength * self._settings.first_steps)
        has_turn = is_start or self._rng.random() < self._strength * self._settings.share
        if not has_turn or (action := self._guide.act(observation)) is None:
            return given
        if np.shape(action) != (size := self._task.layout.size,) or not np.isfinite(action).all():
            raise InputError(f"guide.policy must return None or {size} finite numbers: {action}")
        return OperatorInput(np.asarray(action, float))
