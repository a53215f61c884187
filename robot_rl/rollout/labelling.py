"""The operator's label keys: they end the current episode, or relabel the one that just ended."""

import dataclasses
from collections.abc import Collection
from typing import Any

from robot_rl.core.episode import End, Episode, Judge, Observation, Source
from robot_rl.core.log import log
from robot_rl.core.protocols import Operator, OperatorInput
from robot_rl.data.labels import Asked
from robot_rl.data.metrics import reward_fired
from robot_rl.settings.schema.task import TaskSettings

CALLS = ("success", "failure", "discard", "overrule")
_ENDS: dict[str, End] = {"success": "success", "failure": "failure", "discard": "abort"}


def guard_steps(task: TaskSettings) -> int:
    """How long labels are refused in an episode that begins by itself: a second at most."""
    return min(round(task.control_hz), task.max_steps // 4)


def as_labelled(episode: Episode, call: str) -> Episode:
    return dataclasses.replace(episode.ended(_ENDS[call]), judge="operator")


class NoReward:
    """A `Reward` that leaves every label to the operator."""

    def begin_episode(self) -> None:
        pass

    def succeeded(self, observation: Observation) -> bool:
        return False

    def shows_success(self, observation: Observation) -> None:
        return None


class EpisodeLabeller:
    """Wraps the episode's `Operator`, if it has one, and ends the episode when it is labelled."""

    def __init__(
        self,
        settled_m: float = 0,
        hold_steps: int = 0,
        guard_steps: int = 0,
        calls: Collection[str] = CALLS,
    ) -> None:
        """`calls` are the label keys that the command takes.

        After a success label the arm rests for `hold_steps`, to give the classifier more frames.
        A label in an episode's first `guard_steps` is refused: it was likely for the last episode.
        """
        self._settled_m, self._hold_steps = settled_m, hold_steps
        self.calls, self._guard_steps = calls, guard_steps
        self.call: str | None = None
        self.is_open = self.has_intervened = False
        self.last: Episode | None = None  # With its effective outcome.
        self.is_final = False  # Whether `last` has been exported, and so cannot be relabelled.
        self.as_it_ended: Episode | None = None  # As `last`, but ignoring a late discard.
        self.label_updates: list[tuple[str, dict[str, Any]]] = []  # By episode id, not yet saved.
        self.question: Asked | None = None  # Why a verdict on `last` is wanted, while it is.

    def take_updates(self, episode_id: str) -> dict[str, Any]:
        """Removes that episode's label updates, and returns them as one."""
        own = [changes for name, changes in self.label_updates if name == episode_id]
        self.label_updates = [each for each in self.label_updates if each[0] != episode_id]
        return {key: value for changes in own for key, value in changes.items()}

    def wrap(self, operator: Operator | None) -> "EpisodeLabeller":
        """Sets who may intervene in the next episode."""
        self._operator = operator
        self.source: Source = operator.source if operator else "human"
        return self

    def label(self, call: str, allows_success: bool = True) -> None:
        if call not in self.calls:
            log(f"This command does not take the {call} key.")
        elif not self.is_open or call == "overrule" or (self.question and call != "discard"):
            self._relabel_last(call)
        elif self.last and self._steps < self._guard_steps:
            log("Not taken: this episode has only just begun.")
        elif call == "success" and not allows_success:
            log("Not taken: the other parts of task.reward do not hold.")
        else:
            self.call = call

    def begin_episode(self) -> None:
        self.is_open, self.call = True, None
        self._steps = self._held_steps = 0
        if self._operator:
            self._operator.begin_episode()

    def act(self, observation: Observation) -> OperatorInput:
        self._steps += 1
        if self._steps >= self._guard_steps:  # From here on, the keys are for this episode.
            self.question = None
        if self.call == "success" and self._held_steps < self._hold_steps:
            self._held_steps += 1  # Only `record` holds, where no input means standing still.
            return OperatorInput()
        if self.call:
            return OperatorInput(end=_ENDS[self.call])
        given = self._operator.act(observation) if self._operator else OperatorInput()
        self.has_intervened = given.action is not None
        if self._operator:  # With a guide, it changes from step to step.
            self.source = self._operator.source
        return given

    def close(self, episode: Episode | None, judge: Judge | None) -> Episode | None:
        """Applies the operator's label to the finished episode. With none, `judge` decided it."""
        call, self.call, self.is_open = self.call, None, False
        self.question = None
        if episode is None:
            return None
        if call and episode.end != "fault":  # A stop or the time limit may have come in between.
            episode, judge = as_labelled(episode, call), "operator"
        episode = dataclasses.replace(episode, judge=judge)
        self.last = self.as_it_ended = episode.without_images()
        self.is_final = False
        # A demonstration's frame labels already say how it ended.
        if call == "discard" or (call == episode.end and episode.kind == "online"):
            self._update_label(self.last, str(call))
        return episode

    def _relabel_last(self, call: str) -> None:
        last = self.last
        if last is None or "overrule" not in self.calls:
            log("There is no episode to label.")
        elif self.is_final:
            log("Not taken: the last episode is exported already.")
        elif call == "discard":
            self._update_label(last, call)
            log("The last episode is discarded. Review can restore it.")
        # The end of the budget aborts too, but that is no more than a time limit.
        elif last.end == "fault" or (last.end, last.judge) == ("abort", "operator"):
            log("The last episode was cut short, so only Review can label it.")
        elif call != "overrule" and last.judge == "operator":  # It may be for the next one.
            log("You have labelled the last episode. Overrule changes that.")
        else:
            opposite = "failure" if last.end == "success" else "success"
            verdict = opposite if call == "overrule" else call
            self._update_label(last, verdict)
            if (verdict == "success") != (last.end == "success"):
                log(f"The last episode is now a {verdict}.")

    def _update_label(self, episode: Episode, call: str) -> None:
        frame = episode.settled_frame(self._settled_m) if call == "success" else None
        if call == "success" and reward_fired(episode):  # A confirmation.
            frame = episode.steps
        verdict = {"verdict": call, "success_frame": frame, "dropped": False}
        verdict |= {"asked": self.question} if self.question else {}
        self.question = None
        self.label_updates.append((episode.id, {"dropped": True} if call == "discard" else verdict))
        self.last = as_labelled(episode, call)
        if call != "discard":
            self.as_it_ended = self.last
