"""The verdict buttons: they end the episode under way, or amend the one that has just ended."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

from robot_rl.core.episode import End, Episode, Judge, Observation, Source
from robot_rl.core.log import log
from robot_rl.core.protocols import Operator, OperatorInput
from robot_rl.settings.schema.task import TaskSettings

CALLS = ("success", "failure", "discard", "overrule")
_ENDS: dict[str, End] = {"success": "success", "failure": "failure", "discard": "abort"}


def deaf_steps(task: TaskSettings) -> int:
    """For episodes that begin by themselves: a second, unless they are hardly longer."""
    return min(round(task.control_hz), task.max_steps // 4)


def as_called(episode: Episode, call: str) -> Episode:
    return dataclasses.replace(episode.ended(_ENDS[call]), judge="operator")


class NoReward:
    """A `Reward` that leaves every verdict to the operator."""

    def begin_episode(self) -> None:
        pass

    def succeeded(self, observation: Observation) -> bool:
        return False

    def shows_success(self, observation: Observation) -> None:
        return None


class EpisodeLabeller:
    """An `Operator` around whoever drives, if anyone does."""

    def __init__(
        self,
        driver: Operator | None,
        settled_m: float,
        hold_steps: int = 0,
        deaf_steps: int = 0,
        calls: Collection[str] = CALLS,
    ) -> None:
        """After a call of success the arm rests for `hold_steps`, to show the classifier more.

        A call in an episode's first `deaf_steps` is refused: it was likely meant for the last one.
        """
        self.source: Source = driver.source if driver else "human"
        self._driver, self._settled_m, self._hold_steps = driver, settled_m, hold_steps
        self.calls, self._deaf_steps = calls, deaf_steps
        self.call: str | None = None
        self.allows_success: Callable[[], bool] = lambda: True
        self.is_open = self.has_driven = False
        self.last: Episode | None = None  # With the end and the judge that stand.
        self.is_final = False  # Whether that one has gone where no correction reaches it.
        self.as_it_ended: Episode | None = None  # The same, but a late discard moves no object.
        self.label_updates: list[tuple[str, dict[str, Any]]] = []  # To reviews, by episode id.

    def hear(self, call: str) -> None:
        if call not in self.calls:
            log(f"This command takes no call of {call}.")
        elif not self.is_open or call == "overrule":
            self._reconsider(call)
        elif self.last and self._steps < self._deaf_steps:
            log("Not taken: this episode has only just begun.")
        elif call == "success" and not self.allows_success():
            log("Not taken: the other parts of task.reward do not hold.")
        else:
            self.call = call

    def begin_episode(self) -> None:
        self.is_open, self.call = True, None
        self._steps = self._held_steps = 0
        if self._driver:
            self._driver.begin_episode()

    def act(self, observation: Observation) -> OperatorInput:
        self._steps += 1
        if self.call == "success" and self._held_steps < self._hold_steps:
            self._held_steps += 1  # Only a recording holds, and there no input means rest.
            return OperatorInput()
        if self.call:
            return OperatorInput(end=_ENDS[self.call])
        given = self._driver.act(observation) if self._driver else OperatorInput()
        self.has_driven = given.action is not None
        if self._driver:  # With a guide, it changes from step to step.
            self.source = self._driver.source
        return given

    def close(self, episode: Episode | None, judge: Judge | None) -> Episode | None:
        """`judge` stands unless the operator made a call."""
        call, self.call, self.is_open = self.call, None, False
        if episode is None:
            return None
        if call and episode.end != "fault":  # A stop or the time limit may have come in between.
            episode, judge = as_called(episode, call), "operator"
        episode = dataclasses.replace(episode, judge=judge)
        self.last = self.as_it_ended = episode.without_images()
        self.is_final = False
        # A demonstration's labels already hold its verdict.
        if call == "discard" or (call == episode.end and episode.kind == "online"):
            self._amend(self.last, str(call))
        return episode

    def _reconsider(self, call: str) -> None:
        last = self.last
        if last is None or "overrule" not in self.calls:
            log("There is no episode to judge.")
        elif self.is_final:
            log("Not taken: the last episode is exported already.")
        elif call == "discard":
            self._amend(last, call)
            log("The last episode is discarded. Review can restore it.")
        # The end of the budget aborts too, but that is no more than a time limit.
        elif last.end == "fault" or (last.end, last.judge) == ("abort", "operator"):
            log("The last episode was cut short, so only Review can judge it.")
        elif call != "overrule" and last.judge == "operator":  # Perhaps meant for the next one.
            log("You have judged the last episode. Overrule changes that.")
        elif call != last.end:
            opposite = "failure" if last.end == "success" else "success"
            verdict = opposite if call == "overrule" else call
            self._amend(last, verdict)
            log(f"The last episode is now a {verdict}.")

    def _amend(self, episode: Episode, call: str) -> None:
        frame = episode.settled_frame(self._settled_m) if call == "success" else None
        verdict = {"verdict": call, "success_frame": frame, "dropped": False}
        self.label_updates.append((episode.id, {"dropped": True} if call == "discard" else verdict))
        self.last = as_called(episode, call)
        if call != "discard":
            self.as_it_ended = self.last
