"""`info`: what a run holds. It only reads, so it works while the run is training."""

from typing import Any

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.runtime.checkpoints import load_latest_checkpoint
from robot_rl.runtime.run_directory import FORMAT_VERSION, RunDirectory


def describe_run(run: RunDirectory) -> dict[str, Any]:
    checkpoint = load_latest_checkpoint(run.checkpoints_dir)
    return {
        "format_version": FORMAT_VERSION,
        "updates": checkpoint.updates if checkpoint else 0,
        "episodes": [_outline(e) for e in EpisodeStore(run.episodes_dir).without_images()],
    }


def describe_episode(run: RunDirectory, index: int) -> dict[str, Any]:
    episodes = EpisodeStore(run.episodes_dir).without_images()
    if index >= len(episodes):
        raise InputError(
            f"there is no episode={index}: {run.path} holds {len(episodes)}, counted from 0."
        )
    episode = episodes[index]
    return _outline(episode) | {
        "actions": episode.actions.tolist(),
        "rewards": episode.rewards.tolist(),
        "state": {name: values.tolist() for name, values in episode.state.items()},
    }


def _outline(episode: Episode) -> dict[str, Any]:
    return {name: getattr(episode, name) for name in ("id", "kind", "steps", "human_steps", "end")}
