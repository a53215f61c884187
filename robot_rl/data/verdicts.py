"""Who judged a run's online episodes, and how far the operator's verdicts bear that out."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from robot_rl.core.episode import RECENT_EPISODES
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import rates, reward_fired, wilson_interval

_MIN_EPISODES, _PARTED = 10, 0.2


def judge_of(online: Sequence[EpisodeSummary]) -> str:
    """The success source of the episodes that the operator did not end."""
    judges = Counter(e.judge for e in online if e.judge not in (None, "operator"))
    return str(judges.most_common(1)[0][0]) if judges else "operator"


def verdict_figures(online: Sequence[EpisodeSummary], labels: Labels) -> dict[str, Any]:
    """`online` are as recorded. Verdicts on doubtful episodes would overstate the error rate."""
    reviewed = [(episode, labels.review(episode.id)) for episode in online]
    judged = [(episode, review) for episode, review in reviewed if review.verdict]
    fired = [r for e, r in judged if reward_fired(e)]
    sampled = [review for review in fired if review.asked in ("first", "random")]
    rejected = sum(review.verdict == "failure" for review in sampled)
    return {
        "given": len(judged),
        "false_successes": sum(review.verdict == "failure" for review in fired),
        "missed_successes": sum(r.verdict == "success" and not reward_fired(e) for e, r in judged),
        "sampled": len(sampled),
        "sampled_false": rejected,
        "false_interval": wilson_interval(rejected, len(sampled)) if sampled else None,
        "pending": sum(review.is_pending for _, review in reviewed),
    }


def described(figures: dict[str, Any]) -> str:
    if figures["sampled"]:
        low, high = figures["false_interval"]
        text = (
            f"The operator rejected {figures['sampled_false']} of {figures['sampled']} sampled "
            f"successes, so {low:.0%} to {high:.0%} may be false."
        )
    else:
        text = "No verdicts on sampled successes, so the classifier's error is unknown."
    if figures["false_successes"] or figures["missed_successes"]:
        text += (
            f" Of all {figures['given']} verdicts, {figures['false_successes']} found a false "
            f"success and {figures['missed_successes']} a missed one."
        )
    if figures["pending"]:
        text += f" Successes that wait in Review: {figures['pending']}."
    return text


def parting_message(finished: Sequence[EpisodeSummary]) -> str | None:
    """In the simulator, says if the recent rate on display is not the true one."""
    if len(recent := finished[-RECENT_EPISODES:]) < _MIN_EPISODES:
        return None
    now = rates(recent)
    shown, true = now["unaided_success"], now.get("true_success")
    if true is None or round(abs(shown - true), 6) < _PARTED:
        return None
    return (
        f"Warning: {shown:.0%} of the last {len(recent)} episodes were rewarded as autonomous "
        f"successes, but {true:.0%} were by the simulator's ground truth. Give verdicts on them in "
        "Review, or record near misses."
    )
