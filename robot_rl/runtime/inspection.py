"""`info`: what a run holds. It only reads, so it works while the run is training."""

from typing import Any

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import FORMAT_VERSION, RunDirectory
from robot_rl.data.verdicts import Verdicts, load_verdicts
from robot_rl.runtime.checkpoints import load_latest_checkpoints, total_updates


def describe_run(run: RunDirectory) -> dict[str, Any]:
    checkpoints, verdicts = load_latest_checkpoints(run.checkpoints_dir), load_verdicts(run)
    episodes = EpisodeStore(run.episodes_dir).without_images()
    return {
        "format_version": FORMAT_VERSION,
        "updates": total_updates(checkpoints),
        "episodes": [_outline(verdicts.judged(episode), verdicts) for episode in episodes],
    }


def describe_episode(run: RunDirectory, index: int) -> dict[str, Any]:
    episodes = EpisodeStore(run.episodes_dir).without_images()
    if index >= len(episodes):
        raise InputError(
            f"there is no episode={index}: {run.path} holds {len(episodes)}, counted from 0."
        )
    verdicts = load_verdicts(run)
    episode = verdicts.judged(episodes[index])
    return _outline(episode, verdicts) | {
        "actions": episode.actions.tolist(),
        "rewards": episode.rewards.tolist(),
        "state": {name: values.tolist() for name, values in episode.state.items()},
    }


def _outline(episode: Episode, verdicts: Verdicts) -> dict[str, Any]:
    names = ("id", "kind", "steps", "human_steps", "end")
    dropped = {"dropped": True} if verdicts.review(episode.id).dropped else {}
    backward = {"direction": "backward"} if episode.direction == "backward" else {}
    return {name: getattr(episode, name) for name in names} | dropped | backward
