"""The reward that `task.reward` describes: the conjunction of its conditions."""

from collections.abc import Callable
from typing import Any

from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.settings import plugins
from robot_rl.settings.schema.reward import RewardSettings


class TaskReward:
    def __init__(
        self,
        settings: RewardSettings,
        classifier: ClassifierReward | None,
        key_is_down: Callable[[], bool] = lambda: True,
    ) -> None:
        """The operator's key press goes through the episode labeller, which reads `awaits_key`."""
        self._settings, self.classifier, self._key_is_down = settings, classifier, key_is_down
        self.awaits_key = False  # Whether every condition but the key press holds.
        custom = settings.custom
        self._custom = (
            plugins.build(custom, "task.reward.custom", plugins.REWARD) if custom else None
        )
        self._is_first_step = True

    def begin_episode(self) -> None:
        self.awaits_key = False
        for check in (self.classifier, self._custom):
            getattr(check, "begin_episode", lambda: None)()

    def succeeded(self, observation: Observation) -> bool:
        is_seen = self.classifier is None or self.classifier.succeeded(observation)
        agrees = self._custom is None or plugins.true_or_false(
            self._custom.succeeded(observation), "task.reward.custom"
        )
        self.awaits_key = is_seen and agrees and self._settings.holds(observation)
        was_first, self._is_first_step = self._is_first_step, False
        if was_first and self.awaits_key and not (self.classifier or self._settings.key):
            raise InputError(
                "task.reward holds at the very first step, so it cannot tell success from the "
                "start. Check its bounds and their units, and that the reset undoes a success."
            )
        return self.awaits_key and (not self._settings.key or self._key_is_down())

    def shows_success(self, observation: Observation) -> bool | None:
        if self.classifier is None:
            return None
        return self.classifier.shows_success(observation) and self._settings.holds(observation)

    def status(self) -> dict[str, Any]:
        """The classifier's status, for the console."""
        return self.classifier.status() if self.classifier else {}
