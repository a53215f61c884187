"""Which keys a run's data has fixed, and whether its config.yaml still agrees with that data."""

import contextlib
from typing import Any

from robot_rl.core.errors import Damaged
from robot_rl.data.checkpoint_files import checkpoint_files, has_updates, newest_metadata
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.compatibility import MUST_MATCH, fixed_values, loosening
from robot_rl.settings.trees import difference


def ties(run: RunDirectory, command: str) -> list[str]:
    """The occasions in `MUST_MATCH` that apply to this run, given what it holds."""
    has_checkpoint = bool(checkpoint_files(run.checkpoints_dir))
    holds = {
        "episodes": run.is_tied_to_task(),
        "features": run.has_had(run.encoder_file) or run.classifier_file.exists(),
        "updates": has_updates(run.checkpoints_dir),
        "policy": has_checkpoint,
        "checkpoint": has_checkpoint,
        "classifier": run.has_had(run.classifier_file) and command != "classifier",
    }
    return [occasion for occasion, is_held in holds.items() if is_held]


def config_edit(run: RunDirectory, tree: dict, occasions: list[str]) -> str | None:
    """Describes a key whose value in config.yaml, `tree`, is not what the data was made with."""
    keys = {key for occasion in occasions for key in MUST_MATCH[occasion]}
    manifest = run.manifest.load()
    if not keys:
        return None
    basis = {} if manifest.settings else newest_metadata(run.checkpoints_dir).get("basis") or {}
    made_with = manifest.settings or basis.get("settings") or _shown_by_episodes(run, tree)
    now = fixed_values(tree)
    for key, value in made_with.items():
        is_tied = key in keys or (key != "task.crops" and key.partition(".")[0] in keys)
        if is_tied and (different := difference(now.get(key), value, key)):
            return f"its {different} as when the run was made"
    if "task" in keys and (looser := loosening(manifest.limits, tree)):
        return f"the run's {looser}, and limits can only be tightened"
    return None


def _shown_by_episodes(run: RunDirectory, tree: dict) -> dict[str, Any]:
    """The settings that the episodes reveal, for a run that has no other record of them."""
    store = EpisodeStore(run.episodes_dir)
    own = [summary for summary in store.summaries() if not summary.is_imported]
    for summary in own[::-1]:
        with contextlib.suppress(Damaged):
            episode = store.load(summary.id)
            if not episode.tool_poses.shape[1]:
                return {"task.id": episode.task}
            shown: dict[str, Any] = {"task.name": episode.task, "task.cameras": [*episode.images]}
            for frames in episode.images.values():
                shown["task.image_size_px"] = frames.shape[1]
            if 1 / tree["task"].get("control_hz", 1) != episode.period_s:
                shown["task.control_hz"] = round(1 / episode.period_s, 6)
            return shown
    return {}
