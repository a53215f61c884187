"""Which settings a run's data has tied, and whether its config.yaml still agrees with them."""

import contextlib
from typing import Any, NamedTuple

from robot_rl.core.errors import Damaged
from robot_rl.data.checkpoint_files import checkpoint_files, has_updates, newest_metadata
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.fixed_keys import fixed_values
from robot_rl.settings.limit_keys import loosening
from robot_rl.settings.trees import difference

ANEW = "Leave that out, or start another run."
_RETRAIN = "Give that to `robot-rl classifier`, which trains it anew."


class Tie(NamedTuple):
    key: str  # Or a section of keys.
    problem: str
    fix: str = ANEW


def ties(run: RunDirectory, command: str) -> list[Tie]:
    """`task` leaves out the crops, since demonstrations keep their whole frames."""
    found = [Tie("task", "was made for another task")] if run.is_tied_to_task() else []
    has_begun = bool(checkpoint_files(run.checkpoints_dir))
    if run.has_had(run.encoder_file) or run.classifier_file.exists():
        found += [Tie(key, "has its features") for key in ("vision.channels", "vision.trunk")]
    if has_updates(run.checkpoints_dir):
        found.append(Tie("agent", "was trained with another agent"))
    if has_begun:
        found.append(Tie("task.crops", "was trained with other crops"))
        found += [Tie(key, "has begun training") for key in ("init", "reuse")]
    if run.has_had(run.classifier_file) and command != "classifier":
        found += [Tie(key, "has its classifier", _RETRAIN) for key in ("classifier", "task.crops")]
    return found


def config_edit(run: RunDirectory, tree: dict, tied: list[Tie]) -> str | None:
    """Names a key that config.yaml, read as `tree`, gives another value than the run's data has."""
    keys, manifest = {tie.key for tie in tied}, run.manifest.load()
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
    """For a run that has no other record of its settings."""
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
