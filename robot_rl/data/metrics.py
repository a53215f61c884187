"""Figures about training, derived from the episode log. Assisted successes stand apart."""

from collections.abc import Iterable, Sequence

from robot_rl.core.episode import Episode
from robot_rl.data.episode_file import EpisodeSummary

RECENT_EPISODES = 20


def online_steps(episodes: Iterable[Episode | EpisodeSummary]) -> int:
    return sum(episode.steps for episode in episodes if episode.kind == "online")


def is_autonomous_success(episode: Episode | EpisodeSummary) -> bool:
    return episode.end == "success" and episode.human_steps == 0


def wilson_interval(successes: int, trials: int) -> list[float]:
    from scipy.stats import binomtest  # Slow to import.

    return list(map(float, binomtest(successes, trials).proportion_ci(0.95, method="wilson")))


def shares(episodes: Sequence[Episode | EpisodeSummary]) -> dict[str, float]:
    """Of some online episodes, by the ends that they are given."""
    autonomous = sum(map(is_autonomous_success, episodes))
    successes = sum(episode.end == "success" for episode in episodes)
    return {
        "unaided_success": autonomous / len(episodes),
        "assisted_success": (successes - autonomous) / len(episodes),
        "operator_steps": sum(e.human_steps for e in episodes) / sum(e.steps for e in episodes),
        "faults": sum(episode.end == "fault" for episode in episodes) / len(episodes),
    }


def tally(episodes: Sequence[EpisodeSummary]) -> dict[str, int]:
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
    """How often the classifier's verdict differed from the simulator's, at the last frame."""
    judged = [episode for episode in episodes if episode.simulator_success is not None]
    return {
        "episodes": len(judged),
        "false_successes": sum(
            e.end == "success" and e.judge != "operator" and not e.simulator_success for e in judged
        ),
        "missed_successes": sum(
            (e.end == "timeout" or e.judge == "operator") and bool(e.simulator_success)
            for e in judged
        ),
    }
