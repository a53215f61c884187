"""`info`: what a run holds. It only reads, so it works while the run is training."""

from typing import Any

from robot_rl.commands.verify import verify
from robot_rl.core.errors import Damaged
from robot_rl.data import metrics
from robot_rl.data.checkpoints import load_latest_checkpoints, total_updates
from robot_rl.data.index import EpisodeIndex, IndexedEpisode
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings import FORMAT_VERSION


def describe_run(
    run: RunDirectory, verifies: bool = False, settings: dict | None = None
) -> dict[str, Any]:
    count, damage = verify(run, settings) if verifies else (0, {})

    def note(error: Damaged) -> None:
        damage.setdefault(error.path or run.path, error)

    index = EpisodeIndex(run)
    try:
        index.read_labels()
    except Damaged as error:
        note(error)
    checkpoints = load_latest_checkpoints(run.checkpoints_dir, note)
    index.read_episodes()
    episodes = index.episodes()
    errors = damage | {path: error for path, error in index.damage.items() if path.exists()}
    quarantined = [path for path in run.path.glob("**/damaged/*/*") if path.is_file()]
    return {
        "format_version": FORMAT_VERSION,
        "updates": total_updates(checkpoints),
        "episodes": [_summary(episode) for episode in episodes],
        "actors": metrics.by_actor([episode.effective for episode in episodes]),
        "damaged": {run.name_of(path): str(error) for path, error in sorted(errors.items())},
        "set_aside": [run.name_of(path) for path in sorted(quarantined)],
    } | ({"verified": count} if verifies else {})


def describe_episode(run: RunDirectory, number: int) -> dict[str, Any]:
    index = EpisodeIndex.load(run)
    indexed = index.episode(number)
    episode = index.labels.effective(index.store.load_without_images(indexed.recorded.id))
    result, frames = _summary(indexed), episode.steps + 1
    if origin := episode.origin:
        frames -= origin.last_frame_missing
        result |= {"origin": vars(origin), "task": episode.task}
        result["success_frames"] = index.store.read_labels(episode.id)["success_frames"]
    result |= {name: getattr(episode, name).tolist() for name in ("actions", "sources", "rewards")}
    result["state"] = {name: values[:frames].tolist() for name, values in episode.state.items()}
    return result


def _summary(indexed: IndexedEpisode) -> dict[str, Any]:
    episode, names = indexed.effective, ("id", "kind", "steps", "human_steps", "end")
    dropped = {"dropped": True} if indexed.review.dropped else {}
    imported = {"imported": True} if episode.is_imported else {}
    backward = {"direction": "backward"} if episode.direction == "backward" else {}
    return {name: getattr(episode, name) for name in names} | dropped | backward | imported
