"""Reads the pickles of SERL and HIL-SERL, which are flat lists of transitions."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from robot_rl.core.episode import End, Origin
from robot_rl.core.errors import InputError
from robot_rl.data.external.outcomes import Outcomes
from robot_rl.data.external.recorded import (
    MAX_STEPS,
    Frames,
    Imported,
    ImportRequest,
    numbers,
    recorded_episode,
)
from robot_rl.data.external.serl import state as serl_state
from robot_rl.data.external.serl.rows import Row, last_frame, read_row, require_flag_roles
from robot_rl.data.external.serl.safe_pickle import PickledList

_PERIOD_S, _MAX_STATE_BYTES = 0.1, 50 * 2**20
_LABELS = {
    "success": re.compile(r"success_images|cam_goal"),
    "failure": re.compile(r"failure_images|cam_failed"),
}


def pickle_files(source: Path) -> list[Path]:
    """Lists the pickles, without `demo_buffer` files that only repeat steps of `buffer`."""
    if not source.is_dir():
        return [source]
    files = [file for file in source.rglob("*.pkl") if not file.name.startswith(".")]
    repeats = set(map(_interventions_file, files))
    return sorted((file for file in files if file.absolute() not in repeats), key=_in_natural_order)


def read_serl(file: Path, request: ImportRequest) -> Iterator[Imported]:
    """Yields a pickle's episodes, with one in memory at a time."""
    named = (label for label, pattern in _LABELS.items() if pattern.search(file.name))
    label = next(named, None)
    label = request.frames or label
    try:
        require_flag_roles(request)
        with file.open("rb") as opened:
            items = PickledList(file, opened)
            survey = _Survey(file, _rows(items, request), label, request)
            rows = _rows(items, request)
            for part in survey.episodes:
                own = list(itertools.islice(rows, part.stop - part.start))
                yield _episode(survey, own, survey.by_human[part], request)
    except OSError as error:
        raise InputError(f"{file} cannot be imported: {error.strerror}.") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{file} cannot be imported: {str(error)[:600]}.") from None


def _rows(items: PickledList, request: ImportRequest) -> Iterator[Row]:
    """Yields the transitions, also where a recorder kept one list for each episode."""
    flat = (row for item in items for row in (item if isinstance(item, list) else [item]))
    for count, item in enumerate(flat):
        if count == MAX_STEPS:
            raise ValueError(f"it is over the limit of {MAX_STEPS:,} steps. Split it")
        yield read_row(item, request)


class _Survey:
    """A first pass over the file: finds episode ends, interventions and the kind of reward."""

    def __init__(self, file: Path, rows: Iterable[Row], label: str | None, request: ImportRequest):
        self.file, self.label, self._request, roles = file, label, request, set[str]()
        dones, follows, rewards, flagged, digests = [], [], [], [], []
        self._has_true_masks, last_digest, max_bytes = False, None, 0
        for row in rows:
            follows.append(row.before.digest == last_digest)
            last_digest = row.after.digest
            dones.append(row.is_done or row.flags.get("truncated", False))
            rewards.append(row.reward)
            flagged.append(row.flags.get("intervention", False))
            digests.append(_step_digest(row))
            max_bytes = max(max_bytes, sum(a.nbytes for a in row.before.state.values()))
            roles |= row.flags.keys()
            self._has_true_masks |= dones[-1] and row.flags.get("mask", False)
        for role in request.columns.keys() - roles if dones and not label else ():
            raise ValueError(f"no transition has {request.columns[role]}, which columns= names")
        if not (label or _is_dump(file) or any(follows)):  # Its recorder read the sensors twice.
            follows = [True] * len(follows)
        goes_on = [*follows[1:], False]
        stops = [k + 1 for k, is_done in enumerate(dones) if is_done or not goes_on[k]]
        self.episodes = [slice(*pair) for pair in itertools.pairwise([0, *stops])]
        if any((part.stop - part.start) * max_bytes > _MAX_STATE_BYTES for part in self.episodes):
            raise ValueError(
                f"an episode's state is over the limit of {_MAX_STATE_BYTES // 2**20} MiB. Leave "
                "its largest entry out, with 'leave_out=[NAME]'"
            )
        self._outcomes = Outcomes((np.array(rewards[part]) for part in self.episodes), request)
        has_flags = "intervention" in roles
        self.by_human = np.array(flagged) if has_flags else self._intervened(file, digests)

    def _intervened(self, file: Path, digests: list[int]) -> np.ndarray:
        if (other := _interventions_file(file)) and other.exists():
            with other.open("rb") as opened:
                rows = _rows(PickledList(other, opened), self._request)
                return np.isin(digests, [*map(_step_digest, rows)])
        is_operators = not _is_dump(file) or file.absolute().parent.name == "demo_buffer"
        return np.full(len(digests), is_operators)

    def end(self, rows: list[Row]) -> End:
        flags, rewards = rows[-1].flags, np.array([row.reward for row in rows])
        if self.label or not (rows[-1].is_done or flags.get("truncated") or flags.get("success")):
            return "abort"
        terminated = flags.get("terminated")
        if terminated is None and (flags.get("truncated") or "mask" in flags):
            terminated = not (flags.get("truncated") or flags["mask"])
            # HIL-SERL's masks only repeat its `dones`, which its time limit sets too.
            is_sparse = not (self._outcomes.is_dense or (rewards < 0).mean() > 0.5)
            if terminated and is_sparse and not self._has_true_masks:
                terminated = None
        return self._outcomes.end(rewards, flags.get("success"), terminated)


def _step_digest(row: Row) -> int:
    return hash((row.before.digest, row.after.digest))


def _is_dump(file: Path) -> bool:
    """Whether this is an actor's buffer dump, which may begin and end within an episode."""
    return bool(re.fullmatch(r"transitions_\d+", file.stem))


def _interventions_file(file: Path) -> Path | None:
    folder = file.absolute().parent
    return folder.with_name("demo_buffer") / file.name if folder.name == "buffer" else None


def _episode(
    survey: _Survey, rows: list[Row], by_human: np.ndarray, request: ImportRequest
) -> Imported:
    file, label, end = survey.file, survey.label, survey.end(rows)
    seen = [row.before for row in rows] + [rows[-1].after]
    names = [{*each.state, *each.images} for each in seen]
    for name in sorted(set.union(*names) - set.intersection(*names)):
        raise ValueError(f"a transition lacks {name!r}. {request.how_to_leave_out([name])}")
    frames = Frames(len(seen), request)
    for index, each in enumerate(seen):
        for camera in sorted(each.images):
            frames.put(camera, index, last_frame(each.images[camera]))
    state = {}
    for name in seen[0].state:
        try:
            state[name] = numbers([each.state[name] for each in seen], name)
        except ValueError as error:
            raise ValueError(f"{error}. {request.how_to_leave_out([name])}") from None
    if list(state) == ["state"] and (fields := serl_state.named_fields(state["state"])):
        state = fields
    elif list(state) == ["state"] and not label:
        request.warn(f"A state of {state['state'].shape[1]} numbers has no known layout or names.")
    originals = [row.original_state for row in rows]
    poses, has_bug = serl_state.poses_and_frame_bug(state, originals) or (None, None)
    if not label:
        _warn_of_frame_bug(has_bug, request)
    actions = numbers([row.action for row in rows], "actions")
    rewards = np.array([row.reward for row in rows])
    if end == "success" and not rewards.any():
        rewards[-1] = 1
    labelled: Literal["before", "after"] = "after" if "cam_goal" in file.name else "before"
    origin = Origin("serl", file.name, has_frame_bug=has_bug, labelled=labelled if label else None)
    episode = recorded_episode(
        request,
        origin,
        frames,
        by_human,
        poses,
        label or "",
        task=file.stem,
        period_s=_PERIOD_S,
        end=end,
        state=state,
        actions=actions,
        rewards=rewards,
        direction="backward" if file.name.startswith("bw_") else "forward",
    )
    frame = np.arange(len(seen))
    if label:
        unlabelled = 0 if labelled == "after" else len(rows)
        return Imported(episode, (frame != unlabelled) & (label == "success"))
    return Imported(episode, (frame == len(rows)) & (end == "success"))


def _warn_of_frame_bug(has_bug: bool | None, request: ImportRequest) -> None:
    if has_bug:
        request.warn(
            "Some episodes have SERL's old frame bug, which mixed translation into rotation. They "
            "are stored as recorded, and corrected in training."
        )
    elif has_bug is None:
        request.warn(
            "Some episodes may have SERL's frame bug, if they are from before its fix in October "
            "2025. Training corrects those whose motion shows it, taking them to have begun at "
            "task.reset."
        )


def _in_natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(file))
