"""A LeRobot data set as episodes, one in memory at a time.

A row is the observation before an action, and the reward after it. So the last one is missing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa

from robot_rl.core.episode import End, Origin
from robot_rl.core.errors import InputError
from robot_rl.data.external import columns as column
from robot_rl.data.external.lerobot.metadata import INFO_FILE, read_metadata
from robot_rl.data.external.lerobot.streams import Rows, Video, matrix, picture
from robot_rl.data.external.lerobot.survey import Located, Survey
from robot_rl.data.external.outcomes import Outcomes
from robot_rl.data.external.recorded import (
    Frames,
    Imported,
    ImportRequest,
    numbers,
    recorded_episode,
)
from robot_rl.data.external.roles import named_for

Columns = dict[str, np.ndarray]
_FAULTS = (
    *(OSError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError),
    *(pa.ArrowException, av.FFmpegError, cv2.error),
)
_TIMESTAMP = "timestamp"
_SUCCESS_FLAGS = {True: True, False: False, "success": True, "failure": False}


def read_lerobot(root: Path, request: ImportRequest) -> Iterator[Imported]:
    try:
        yield from _Reader(root, request).episodes()
    except _FAULTS as error:
        raise InputError(f"{root} cannot be imported: {str(error)[:2000].rstrip('. ')}.") from None


class _Reader:
    def __init__(self, root: Path, request: ImportRequest) -> None:
        self._root, self._request, self._metadata = root, request, read_metadata(root)
        survey = Survey(self._metadata, request)
        self._layout, self._located = survey.layout, survey.episodes
        self._outcomes = Outcomes((each.rewards for each in self._located), request)
        self._has_rewards = any(each.rewards.any() for each in self._located)
        self._check_outcomes()
        self._keys = self._layout.numeric + [_TIMESTAMP] * (_TIMESTAMP in self._layout.stored_in)
        self._rows = Rows(root, self._layout.parquet_columns([*self._keys, *self._layout.pictures]))
        self._videos = {key: Video(root, self._metadata.fps) for key in self._layout.videos}

    def episodes(self) -> Iterator[Imported]:
        try:
            for located in self._located:
                yield self._episode(located)
        finally:
            for video in self._videos.values():
                video.close()

    def _check_outcomes(self) -> None:
        """Refuses `all_succeeded` and `success_reward` if the data set has its own labels."""
        request, flag = self._request, self._layout.roles.get("success")
        is_listed = any(self._listed_success(each) is not None for each in self._located)
        if (request.all_succeeded or request.success_reward is not None) and (flag or is_listed):
            raise ValueError(
                "all_succeeded and success_reward are for a data set that does not say which "
                f"episodes succeeded, and {flag[0] if flag else self._metadata.list_name} does"
                + (f". {request.how_to_leave_out(flag)}" if flag else "")
            )
        if request.all_succeeded and self._has_rewards:
            raise ValueError(
                "all_succeeded is for a data set with no rewards, and this one has them. Give "
                "success_reward=R, the smallest last reward of a success"
            )
        if not (flag or is_listed or self._has_rewards or request.all_succeeded):
            request.warn(
                "The data set has no rewards, so no episode is a success. If all are successful "
                "demonstrations, import it into a new run with all_succeeded=true."
            )

    def _episode(self, located: Located) -> Imported:
        frames, roles = Frames(located.length + 1, self._request), self._layout.roles
        columns = self._read_rows(located, frames)
        times_s = columns[_TIMESTAMP][:, 0] if _TIMESTAMP in columns else np.zeros(1)
        self._check_rate(times_s)
        self._read_videos(located, float(times_s[0]), frames)
        frames.repeat_last()
        by_role = {role: np.hstack([columns[key] for key in own]) for role, own in roles.items()}
        flags = {
            role: self._flags(role, rows, located)
            for role, rows in by_role.items()
            if role not in ("action", "reward", column.TOOL_POSES)
        }
        rewards = by_role.get("reward", np.zeros((located.length, 1)))
        if rewards.shape[1] != 1:
            raise self._misread("reward", "several numbers in a row", located)
        end, successes = self._outcome(located, rewards := rewards[:, 0], flags)
        if end == "success" and not self._has_rewards:
            rewards[-1] = 1
        state, names = self._state(columns)
        poses = by_role.get(column.TOOL_POSES)
        episode = recorded_episode(
            self._request,
            Origin("lerobot", self._root.resolve().name, last_frame_missing=True, names=names),
            frames,
            flags.get("intervention", np.ones(located.length, bool)),
            None if poses is None else _with_last(poses),
            task=self._metadata.task(located.number),
            period_s=1 / self._metadata.fps,
            end=end,
            state={name: _with_last(rows) for name, rows in state.items()},
            actions=by_role["action"],
            rewards=rewards,
            direction="backward" if flags.get(column.IS_BACKWARD, [False])[0] else "forward",
        )
        shows_success = np.r_[False, successes[:-1]] | flags.get(column.SHOWS_SUCCESS, False)
        return Imported(episode, np.append(shows_success, False))

    def _read_rows(self, located: Located, frames: Frames) -> Columns:
        parts, done = defaultdict(list), 0
        for part in located.parts:
            for batch in self._rows.at(part.file, part.rows):
                places = located.places[done : (done := done + len(batch))]
                for key in [*self._keys, *self._layout.pictures]:
                    try:
                        if key in self._keys:
                            parts[key].append(numbers(matrix(batch[key], key), key))
                            if parts[key][-1].shape[1] != parts[key][0].shape[1]:
                                raise ValueError(f"the rows of {key} differ in length")
                            continue
                        pictures = [picture(self._root, cell) for cell in batch[key].to_pylist()]
                    except ValueError as error:
                        raise self._unreadable(key, part.file, located, error) from None
                    for place, pixels in zip(places, pictures, strict=True):
                        code = cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB
                        frames.put(self._layout.pictures[key], place, cv2.cvtColor(pixels, code))
        return {key: np.concatenate(parts[key])[np.argsort(located.places)] for key in self._keys}

    def _unreadable(self, key: str, file: Path, located: Located, error: Exception) -> ValueError:
        is_needed = key in (*self._layout.roles["action"], _TIMESTAMP)
        return ValueError(
            f"in {key} of episode {located.number}, in {file.relative_to(self._root)}, {error}. "
            + ("Fix it there" if is_needed else self._request.how_to_leave_out([key]))
        )

    def _check_rate(self, times_s: np.ndarray) -> None:
        period_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0
        if period_s > 0 and not np.isclose(period_s * self._metadata.fps, 1, rtol=0.1):
            self._request.warn(
                f"The timestamps of some episodes disagree with the fps of {INFO_FILE}, "
                f"{self._metadata.fps:g}, which is taken as their rate."
            )

    def _read_videos(self, located: Located, first_time_s: float, frames: Frames) -> None:
        for key, video in self._videos.items():
            clip, camera = located.clips[key], self._layout.videos[key]
            try:
                count = video.length(clip)
                from_s = clip.from_s
                if count is not None and count < located.length:  # The next episode's would follow.
                    raise ValueError(
                        f"{clip.file.relative_to(self._root)} has {count} frames for the "
                        f"{located.length} rows of episode {located.number}"
                    )
                if count is not None and count > located.length:
                    from_s += first_time_s
                    self._request.warn(
                        f"Some videos of {camera} have more frames than their episodes have rows. "
                        "Those at the rows' timestamps are taken."
                    )
                for index, pixels in enumerate(video.frames(clip.file, from_s, located.length)):
                    frames.put(camera, index, pixels)
            except ValueError as error:
                raise ValueError(f"{error}. {self._request.how_to_leave_out([camera])}") from None

    def _flags(self, role: str, rows: np.ndarray, located: Located) -> np.ndarray:
        if rows.shape[1] != 1 or not np.isin(rows, (0, 1)).all():
            raise self._misread(role, "something other than 0 or 1", located)
        return rows[:, 0] > 0

    def _misread(self, role: str, content: str, located: Located) -> ValueError:
        keys, file = self._layout.roles[role], located.parts[0].file.relative_to(self._root)
        return ValueError(
            f"{keys[0]} in {file} is taken for the {role}, but holds {content}. Name another "
            f"column as 'columns={{{role}:NAME}}'. {self._request.how_to_leave_out(keys)}"
        )

    def _listed_success(self, located: Located) -> bool | None:
        for key, value in self._metadata.listed.get(located.number, {}).items():
            is_flag = named_for("success", [key]) and isinstance(value, int | str)
            if is_flag and not self._request.leaves_out(key):
                return _SUCCESS_FLAGS.get(value)
        return None

    def _outcome(
        self, located: Located, rewards: np.ndarray, flags: Columns
    ) -> tuple[End, np.ndarray]:
        """Returns the episode's end, and for each step whether it led to a success."""
        request, last = self._request, {role: bool(rows[-1]) for role, rows in flags.items()}
        succeeded = last.get("success", self._listed_success(located))
        if request.all_succeeded and not located.is_cut_short:
            succeeded = True
        terminated = last.get("terminated")
        if terminated is None and "mask" in last:
            terminated = not last["mask"]
        if terminated is None and "truncated" in last:
            terminated = False if last["truncated"] else last.get("done", True) or None
        end = self._outcomes.end(rewards, succeeded, terminated)
        successes = flags.get("success")
        if successes is None:
            successes = self._outcomes.rewarded_successes(rewards) & (succeeded is not False)
        elif successes.any() and not successes[-1]:
            request.warn("Some episodes are not successes, since only earlier rows say so.")
        # A flag on every row is the episode's label, and not each frame's.
        return end, successes & (not successes.all())

    def _state(self, columns: Columns) -> tuple[Columns, dict[str, list[str]]]:
        """The state fields and their numbers' names. A name `force_n.0` makes a field `force_n`."""
        state: Columns = {}
        names = {}
        for key, name in self._layout.fields.items():
            rows, own = columns[key], self._names([key], columns)
            stems = [found[1] for each in own if (found := re.fullmatch(r"(.+)\.\d+", each))]
            is_free = not {*stems} & {*self._layout.fields.values()} - {name}
            if key == column.STATE and stems and len(stems) == len(own) and is_free:
                state |= {stem: rows[:, np.array(stems) == stem] for stem in dict.fromkeys(stems)}
                continue
            state[name] = rows
            if own:
                names[name] = own
        if own := self._names(self._layout.roles["action"], columns):
            names[column.ACTION] = own
        return state, names

    def _names(self, keys: list[str], columns: Columns) -> list[str]:
        own = [name for key in keys for name in self._metadata.names(key)]
        return own if len(own) == sum(columns[key].shape[1] for key in keys) else []


def _with_last(rows: np.ndarray) -> np.ndarray:
    return np.vstack([rows, rows[-1:]])
