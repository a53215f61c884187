"""The verdict buttons: they end the episode under way, or amend the one that has just ended."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from robot_rl.core.episode import ACTION_SIZE, End, Episode, Judge, Observation, Source
from robot_rl.core.log import say
from robot_rl.core.protocols import Operator, OperatorInput

CALLS = ("success", "failure", "discard", "overrule")
_ENDS: dict[str, End] = {"success": "success", "failure": "failure", "discard": "abort"}


class NoReward:
    """A `Reward` that leaves every verdict to the operator."""

    def begin_episode(self) -> None:
        pass

    def succeeded(self, observation: Observation) -> bool:
        return False


class Referee:
    """An `Operator` around whoever drives, if anyone does."""

    def __init__(
        self,
        driver: Operator | None,
        settled_m: float,
        hold_steps: int = 0,
        calls: Collection[str] = CALLS,
    ) -> None:
        """After a call of success the arm rests for `hold_steps`, to show the classifier more."""
        self.source: Source = driver.source if driver else "human"
        self._driver, self._settled_m, self._hold_steps = driver, settled_m, hold_steps
        self.calls = calls
        self.call: str | None = None
        self.is_open = self.has_driven = False
        self.last: Episode | None = None  # With the end and the judge that stand.
        self.amendments: list[tuple[str, dict[str, Any]]] = []  # To reviews, by episode id.

    def hear(self, call: str) -> None:
        if call not in self.calls:
            say(f"This command takes no call of {call}.")
        elif self.is_open and call != "overrule":
            self.call = call
        elif self.last is None or "overrule" not in self.calls:
            say("There is no episode to judge.")
        elif call == "overrule":
            self._amend(self.last, "failure" if self.last.end == "success" else "success")
        elif call != self.last.end:
            self._amend(self.last, call)

    def begin_episode(self) -> None:
        self.is_open, self.call, self._held_steps = True, None, 0
        if self._driver:
            self._driver.begin_episode()

    def act(self, observation: Observation) -> OperatorInput:
        if self.call == "success" and self._held_steps < self._hold_steps:
            self._held_steps += 1
            return OperatorInput(np.zeros(ACTION_SIZE, np.float32))
        if self.call:
            return OperatorInput(end=_ENDS[self.call])
        given = self._driver.act(observation) if self._driver else OperatorInput()
        self.has_driven = given.action is not None
        return given

    def close(self, episode: Episode | None, judge: Judge) -> Episode | None:
        """`judge` stands unless the operator made a call."""
        call, self.call, self.is_open = self.call, None, False
        if episode is None:
            return None
        if call and episode.end != "fault":  # A stop or the time limit may have come in between.
            rewards = np.zeros(episode.steps, np.float32)
            rewards[-1] = call == "success"
            episode = dataclasses.replace(episode, end=_ENDS[call], rewards=rewards)
            judge = "operator"
        episode = dataclasses.replace(episode, judge=judge)
        self.last = episode.without_images()
        # A demonstration's labels already hold its verdict.
        if call == "discard" or (call == episode.end and episode.kind == "online"):
            self._amend(self.last, str(call))
        return episode

    def _amend(self, episode: Episode, call: str) -> None:
        frame = episode.settled_frame(self._settled_m) if call == "success" else None
        verdict = {"verdict": call, "success_frame": frame, "dropped": False}
        self.amendments.append((episode.id, {"dropped": True} if call == "discard" else verdict))
        self.last = dataclasses.replace(episode, end=_ENDS[call], judge="operator")
