"""Notices that online training has stopped improving, and names the likely cause."""

from collections.abc import Sequence

from robot_rl.core.log import log
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.metrics import RECENT_EPISODES, rates

_LOW_SUCCESS = 0.5
_MIN_GAIN = 0.1  # In autonomous success or in the operator's share, from one window to the next.


class StallWatch:
    def __init__(self) -> None:
        self._warned_at = 0  # In episodes.

    def check(self, finished: Sequence[EpisodeSummary], count: int, has_operator: bool) -> None:
        """`finished` ends with the latest of `count` online episodes. It warns once in a while."""
        is_due = count >= self._warned_at + 2 * RECENT_EPISODES
        if is_due and (message := stall_message(finished, has_operator)):
            self._warned_at = count
            log(message)


def stall_message(finished: Sequence[EpisodeSummary], has_operator: bool) -> str | None:
    if len(finished) < 2 * RECENT_EPISODES:
        return None
    recent = finished[-RECENT_EPISODES:]
    before, now = rates(finished[-2 * RECENT_EPISODES : -RECENT_EPISODES]), rates(recent)
    gain = max(
        now["unaided_success"] - before["unaided_success"],
        before["operator_steps"] - now["operator_steps"],
    )
    if now["unaided_success"] >= _LOW_SUCCESS or round(gain, 6) >= _MIN_GAIN:
        return None
    return (
        f"Training has stalled: {now['unaided_success']:.0%} of the last {RECENT_EPISODES} "
        f"episodes succeeded autonomously, and {before['unaided_success']:.0%} of those before. "
        + _likely_cause(now, has_operator)
    )


def _likely_cause(now: dict[str, float], has_operator: bool) -> str:
    if now["faults"] > 0.3:
        return (
            f"{now['faults']:.0%} ended in a fault. `robot-rl info episode=N` names it. If it is "
            "the force limit, lower task.step_m, or intervene before the contact."
        )
    if not now["operator_steps"]:
        fix = "Intervene where it goes wrong" if has_operator else "Add demonstrations"
        return f"Nothing shows the policy how to recover from its mistakes. {fix}."
    if now["unaided_success"] + now["assisted_success"] < 0.3:
        return (
            "Even episodes with interventions seldom succeed. Check that the reward sees a success "
            "when there is one, and that task.max_steps leaves time for it."
        )
    if now["operator_steps"] > 0.5:
        return (
            f"The operator drives {now['operator_steps']:.0%} of the steps, so the policy seldom "
            "gets to try. Intervene only when it fails, and hand back once that is put right."
        )
    return (
        "Interventions succeed, but the policy does not learn them. Check that a camera shows what "
        "you steer by, and correct the same mistake in the same way each time."
    )
