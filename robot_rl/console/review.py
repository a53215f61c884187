"""The Review tab's list, with the doubtful episodes marked, and one episode in full."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.console.episode_folder import EpisodeFolder
from robot_rl.core.episode import Episode, is_episode_id
from robot_rl.core.errors import InputError
from robot_rl.core.images import compressed, side_by_side
from robot_rl.data.episode_file import origin_of
from robot_rl.data.episode_store import EpisodeStore, episode_number
from robot_rl.data.index import IndexedEpisode

_UNSURE_WITHIN = 0.35  # Of a probability of 0.5.


def row(entry: IndexedEpisode) -> dict[str, Any]:
    recorded, review = entry.recorded, entry.review
    is_success, truth = entry.outcome.end == "success", recorded.simulator_success
    is_overruled = is_success != (recorded.end == "success")
    is_online = recorded.kind == "online"
    origin = origin_of(entry.path) if recorded.is_imported else None
    return {
        **{name: getattr(recorded, name) for name in ("id", "steps", "human_steps", "direction")},
        "kind": "imported" if recorded.is_imported else recorded.kind,
        "is_pictures": bool(origin and origin.labelled),  # For the classifier: nobody drove.
        "number": entry.number,
        "end": entry.outcome.end,
        "outcome": _in_words(entry),
        **{name: getattr(review, name) for name in ("dropped", "note", "verdict")},
        "reward_frame": entry.outcome.reward_frame,
        "is_disputed": is_overruled or entry.is_corrected or truth not in (None, is_success),
        "is_unjudged": is_online and not review.verdict and recorded.judge != "operator",
        "doubt": _doubt(entry),
    }


def damaged_row(file: Path, damage: str, folder: EpisodeFolder) -> dict[str, Any] | None:
    """A row that keeps the episode's place in the list, if its file's name tells that."""
    if not (is_episode_id(episode_id := id_of(file)) and file.name[0].isdigit()):
        return None
    review, number = folder.index.labels.review(episode_id), episode_number(file)
    names = {"id": episode_id, "number": folder.first_number + number, "outcome": "damaged"}
    return names | {"damage": damage, "dropped": review.dropped, "note": review.note}


@functools.cache
def id_of(file: Path) -> str:
    return file.stem.partition("-")[2]


def details(entry: IndexedEpisode, episode: Episode, store: EpisodeStore) -> dict[str, Any]:
    labelled_frame = damage = None
    try:
        if episode.kind == "demo" and (labels := store.load_labels(episode)).any():
            labelled_frame = int(labels.argmax())
    except InputError as error:  # It can still be dropped or relabelled.
        damage = str(error)
    label, origin = entry.review.verdict, episode.origin
    is_own_frame = label or labelled_frame is None
    has_force = any(name.endswith("force_n") for name in episode.state)
    return row(entry) | {
        "recorded_end": episode.end,
        "judge": episode.judge,
        "simulator_success": episode.simulator_success,
        "fault": episode.fault,
        "label_damage": None if label else damage,
        "pending": entry.review.pending if entry.review.is_pending else None,
        "success_frame": entry.outcome.reward_frame if is_own_frame else labelled_frame,
        "source": origin and origin.source,
        "period_s": episode.period_s,
        "cameras": list(episode.images),
        "sources": episode.sources.tolist(),
        "probabilities": entry.probabilities,
        "force_n": episode.forces_n.round(1).tolist() if has_force else None,
    }


def picture(episode: Episode, frame: int, more: Sequence[np.ndarray] = ()) -> bytes:
    """One frame of all cameras side by side, as a JPEG file. `more` views follow them."""
    views = [*(each[frame] for each in episode.images.values()), *more]
    return compressed(side_by_side(views, max(map(len, more), default=None)), lossy=True)


def _in_words(entry: IndexedEpisode) -> str:
    recorded, end = entry.recorded, entry.outcome.end
    if entry.review.dropped:
        return "discarded"
    if entry.review.is_pending:
        return "unconfirmed"
    if end == "success":
        return "assisted" if recorded.kind == "online" and recorded.human_steps else "success"
    if recorded.is_imported and end == "abort":  # The source ended it for a reason of its own.
        return "imported"
    is_scripted = recorded.judge == "simulator"
    if recorded.kind == "demo" and (end == "failure" or (end == "abort" and is_scripted)):
        return "near miss"
    if end == "timeout" and recorded.end == "success":
        return "false success"
    return "cut short" if end == "abort" else end


def _doubt(entry: IndexedEpisode) -> dict[str, Any] | None:
    """Why the episode needs review, at which frame, and its rank. The lowest is shown first."""
    decisive = entry.outcome.reward_frame or entry.recorded.steps
    if entry.review.dropped:
        return None
    if entry.review.is_pending:
        return {"why": "pending", "frame": decisive, "rank": -3}
    if entry.is_corrected:
        return {"why": "corrected", "frame": decisive, "rank": -2}
    if entry.is_relabelled:
        return {"why": "relabelled", "frame": decisive, "rank": -1}
    if entry.review.verdict or not entry.probabilities:
        return None
    margins = [abs(probability - 0.5) for probability in entry.probabilities]
    step = margins.index(margin := min(margins))
    return {"why": "unsure", "frame": step + 1, "rank": margin} if margin < _UNSURE_WITHIN else None
