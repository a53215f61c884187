"""Training metrics: those computed from the episodes, and the learner's log in JSON lines."""

import contextlib
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from robot_rl.core.episode import RECENT_EPISODES, Episode
from robot_rl.data.episode_file import EpisodeSummary


def online_steps(episodes: Iterable[Episode | EpisodeSummary]) -> int:
    return sum(episode.steps for episode in episodes if episode.kind == "online")


def is_autonomous_success(episode: Episode | EpisodeSummary) -> bool:
    return episode.end == "success" and episode.human_steps == 0


def reward_fired(episode: Episode | EpisodeSummary) -> bool:
    """Whether the task's reward, and not the operator, ended it as a success."""
    return episode.end == "success" and episode.judge != "operator"


def true_successes(episodes: Sequence[Episode | EpisodeSummary]) -> int | None:
    """The autonomous successes by the simulator's ground truth, or None without a simulator."""
    if not episodes or any(episode.simulator_success is None for episode in episodes):
        return None
    return sum(bool(e.simulator_success) and not e.human_steps for e in episodes)


def wilson_interval(successes: int, trials: int) -> list[float]:
    from scipy.stats import binomtest  # Slow to import.

    return list(map(float, binomtest(successes, trials).proportion_ci(0.95, method="wilson")))


def rates(episodes: Sequence[Episode | EpisodeSummary]) -> dict[str, float]:
    """The rates of autonomous success, success with intervention, intervention and faults."""
    counts, true = tally(episodes), true_successes(episodes)
    return ({} if true is None else {"true_success": true / len(episodes)}) | {
        "unaided_success": counts["unaided_successes"] / len(episodes),
        "assisted_success": counts["assisted_successes"] / len(episodes),
        "operator_steps": counts["human_steps"] / counts["steps"],
        "faults": counts["faults"] / len(episodes),
    }


def learning_curves(online: Sequence[EpisodeSummary]) -> dict[str, list]:
    """Robot minutes, rolling rates and cycle time, with one point for each finished episode.

    An episode that was dropped or cut short is neither a success nor a failure, so it adds only
    its time. The cycle time is None unless the episode is an autonomous success.
    """
    elapsed_s = itertools.accumulate(episode.steps * episode.period_s for episode in online)
    finished = [episode for episode in online if episode.end != "abort"]
    rows = [rates(finished[window]) for window in rolling_windows(len(finished))]
    return {
        "minutes": [s / 60 for s, e in zip(elapsed_s, online, strict=True) if e.end != "abort"],
        "cycle_s": [e.steps * e.period_s if is_autonomous_success(e) else None for e in finished],
        **{
            name: [round(row[name], 3) for row in rows]
            for name in ("unaided_success", "assisted_success", "operator_steps")
        },
        "true_success": [row.get("true_success") for row in rows],
    }


def rolling_windows(count: int) -> list[slice]:
    """For each of `count` episodes, the slice of recent episodes that ends with it."""
    return [slice(max(0, stop - RECENT_EPISODES), stop) for stop in range(1, count + 1)]


def tally(episodes: Sequence[Episode | EpisodeSummary]) -> dict[str, int]:
    autonomous = sum(map(is_autonomous_success, episodes))
    return {
        "episodes": len(episodes),
        "steps": sum(episode.steps for episode in episodes),
        "human_steps": sum(episode.human_steps for episode in episodes),
        "unaided_successes": autonomous,
        "assisted_successes": sum(episode.end == "success" for episode in episodes) - autonomous,
        "faults": sum(episode.end == "fault" for episode in episodes),
        "helped_resets": sum(episode.reset_helped for episode in episodes),
    }


def by_actor(episodes: Sequence[EpisodeSummary]) -> dict[str, dict[str, int]]:
    names = dict.fromkeys(episode.actor for episode in episodes if episode.actor)
    return {name: tally([e for e in episodes if e.actor == name]) for name in names}


def classifier_errors(episodes: Sequence[Episode | EpisodeSummary]) -> dict[str, int]:
    """Counts the episodes whose last frame the classifier and the simulator label differently."""
    known = [episode for episode in episodes if episode.simulator_success is not None]
    return {
        "episodes": len(known),
        "false_successes": sum(reward_fired(e) and not e.simulator_success for e in known),
        "missed_successes": sum(
            (e.end == "timeout" or e.judge == "operator") and bool(e.simulator_success)
            for e in known
        ),
    }


def append_to_log(path: Path, learned_steps: int, scalars: Mapping[str, float]) -> None:
    """Appends one line of JSON. Its keys are TensorBoard's tags, without the prefix `learner/`."""
    line = {tag.removeprefix("learner/"): float(value) for tag, value in scalars.items()}
    with path.open("a") as file:
        file.write(json.dumps({"learned_steps": learned_steps} | line) + "\n")


def logged_values(path: Path) -> dict[int, float]:
    """The critic's mean value by learned steps. For steps that a resume redid, the later one."""
    values = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, LookupError, TypeError):  # A kill can cut a line.
            entry = json.loads(line)
            values[int(entry["learned_steps"])] = float(entry["value"])
    return dict(sorted(values.items()))
