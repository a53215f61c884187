"""The Review tab's list, with the doubtful episodes marked, and one episode in full."""

from typing import Any

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.images import compressed, side_by_side
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.index import IndexedEpisode

_UNSURE_WITHIN = 0.35  # Of a probability of 0.5.


def row(entry: IndexedEpisode) -> dict[str, Any]:
    recorded = entry.recorded
    return {
        **{name: getattr(recorded, name) for name in ("id", "kind", "steps", "human_steps")},
        "number": entry.number,
        "end": entry.outcome.end,
        "dropped": entry.review.dropped,
        "note": entry.review.note,
        "doubt": _doubt(entry),
    }


def details(entry: IndexedEpisode, episode: Episode, store: EpisodeStore) -> dict[str, Any]:
    labelled_frame = damage = None
    try:
        if episode.kind == "demo" and (labels := store.load_labels(episode)).any():
            labelled_frame = int(labels.argmax())
    except InputError as error:  # It can still be dropped or relabelled.
        damage = str(error)
    label, reward_frame = entry.review.verdict, entry.outcome.reward_frame
    return row(entry) | {
        "recorded_end": episode.end,
        "judge": episode.judge,
        "fault": episode.fault,
        "damage": None if label else damage,
        "verdict": label,
        "pending": entry.review.pending if entry.review.is_pending else None,
        "success_frame": reward_frame if label else labelled_frame or reward_frame,
        "reward_frame": reward_frame,
        "period_s": episode.period_s,
        "cameras": list(episode.images),
        "sources": episode.sources.tolist(),
        "probabilities": entry.probabilities,
        "force_n": episode.forces_n.round(1).tolist(),
    }


def picture(episode: Episode, frame: int) -> bytes:
    """One frame of all cameras side by side, as a JPEG file."""
    return compressed(side_by_side([each[frame] for each in episode.images.values()]), lossy=True)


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
    margin, step = min((abs(p - 0.5), step) for step, p in enumerate(entry.probabilities))
    return {"why": "unsure", "frame": step + 1, "rank": margin} if margin < _UNSURE_WITHIN else None
