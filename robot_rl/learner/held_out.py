"""How well the base policy predicts held-out demonstrations, and what to do if badly."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
_HELD_OUT_EVERY = 5
_GOOD, _CONSISTENT, _ENOUGH_DEMOS = 0.4, 0.6, 20


def split(demos: Sequence[T]) -> tuple[list[T], list[T]]:
    """Those to fit on, and the held-out ones. A single demonstration has to be both."""
    seen = [demo for index, demo in enumerate(demos) if index % _HELD_OUT_EVERY]
    return seen or list(demos), list(demos[::_HELD_OUT_EVERY])


class HeldOutScore(NamedTuple):
    """The fractions of the actions' variance that the base policy explains."""

    seen: float
    held_out: float
    demos: int
    goal_error_m: float | None  # If the goal-pose regressor is used.

    @classmethod
    def of(
        cls,
        actions: np.ndarray,
        seen_errors: np.ndarray,
        held_out_errors: np.ndarray,
        demos: int,
        goal_error_m: float | None,
    ) -> "HeldOutScore":
        variance = max(float(actions.var(axis=0).mean()), 1e-6)
        seen, held_out = (
            max(0.0, 1 - float(np.mean(errors**2)) / variance)
            for errors in (seen_errors, held_out_errors)
        )
        return cls(seen, held_out, demos, goal_error_m)

    def message(self) -> str:
        if self.demos < 2:
            return "One demonstration leaves none to check the policy on. Record more."
        text = f"Cloning predicts {self.held_out:.0%} of the variation in held-out demonstrations"
        if self.goal_error_m is not None:
            text += f", and places the goal to {self.goal_error_m * 1e3:.1f} mm"
        if self.held_out >= _GOOD:
            return f"{text}. That is enough to start from."
        if self.goal_error_m is not None:
            return (
                f"{text}. That is enough only if the tool can head straight for the goal. If the "
                f"task has a detour, it is poor: {self._advice()}"
            )
        return f"{text}. That is poor: {self._advice()}"

    def _advice(self) -> str:
        if self.seen < _CONSISTENT:
            return (
                f"it fits even the others only to {self.seen:.0%}, so like situations get unlike "
                "actions. Take the same route each time, and steer by what the cameras show."
            )
        more = f"Record {_ENOUGH_DEMOS}" if self.demos < _ENOUGH_DEMOS else "Record more"
        return (
            f"it fits the others to {self.seen:.0%}, so it has memorised them. {more}, and check "
            "that the objects are large and unhidden in a camera's image."
        )
