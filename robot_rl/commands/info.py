"""`info`: what a run holds. It only reads, so it works while the run is training."""

from pathlib import Path
from typing import Any

from robot_rl.commands.verify import verify
from robot_rl.core.episode import Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.data import metrics
from robot_rl.data.checkpoints import load_latest_checkpoints, total_updates
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Labels, load_labels
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings import FORMAT_VERSION


def describe_run(
    run: RunDirectory, verifies: bool = False, settings: dict | None = None
) -> dict[str, Any]:
    store, verdicts = EpisodeStore(run.episodes_dir), Labels()
    count, damage = verify(run, settings) if verifies else (0, {})

    def note(error: Damaged) -> None:
        damage.setdefault(error.path or run.path, error)

    try:
        verdicts = load_labels(run)
    except Damaged as error:
        note(error)
    checkpoints = load_latest_checkpoints(run.checkpoints_dir, note)
    episodes = [verdicts.effective(episode) for episode in store.summaries()]
    damage |= {path: error for path, error in store.damage.items() if path.exists()}
    quarantine = [path for path in run.path.glob("**/damaged/*/*") if path.is_file()]
    return {
        "format_version": FORMAT_VERSION,
        "updates": total_updates(checkpoints),
        "episodes": [_outline(episode, verdicts) for episode in episodes],
        "actors": metrics.by_actor(episodes),
        "damaged": {_named(run, path): str(error) for path, error in sorted(damage.items())},
        "set_aside": [_named(run, path) for path in sorted(quarantine)],
    } | ({"verified": count} if verifies else {})


def describe_episode(run: RunDirectory, index: int) -> dict[str, Any]:
    store = EpisodeStore(run.episodes_dir)
    verdicts = load_labels(run)
    episode = verdicts.judged(store.load_without_images(nth_summary(run, store, index).id))
    frames = episode.steps + 1
    imported: dict[str, Any] = {}
    if origin := episode.origin:
        frames -= origin.last_frame_missing
        imported = {"origin": vars(origin), "task": episode.task}
        imported["success_frames"] = store.read_labels(episode.id)["success_frames"]
    return (
        _outline(episode, verdicts)
        | imported
        | {
            "actions": episode.actions.tolist(),
            "sources": episode.sources.tolist(),
            "rewards": episode.rewards.tolist(),
            "state": {name: values[:frames].tolist() for name, values in episode.state.items()},
        }
    )


def nth_summary(run: RunDirectory, store: EpisodeStore, index: int) -> EpisodeSummary:
    if index >= len(summaries := store.summaries()):
        raise InputError(
            f"there is no episode={index}: {run.path} holds {len(summaries)}, counted from 0."
        )
    return summaries[index]


def _outline(episode: Episode | EpisodeSummary, verdicts: Labels) -> dict[str, Any]:
    names = ("id", "kind", "steps", "human_steps", "end")
    dropped = {"dropped": True} if verdicts.review(episode.id).dropped else {}
    imported = {"imported": True} if episode.is_imported else {}
    backward = {"direction": "backward"} if episode.direction == "backward" else {}
    return {name: getattr(episode, name) for name in names} | dropped | backward | imported


def _named(run: RunDirectory, path: Path) -> str:
    return str(path.relative_to(run.path))
