"""Where each episode's rows really are in a LeRobot data set, checked against its metadata."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from robot_rl.data.external.lerobot.layout import Layout, read_layout, short_name
from robot_rl.data.external.lerobot.metadata import INFO_FILE, Metadata
from robot_rl.data.external.lerobot.streams import Clip, absence, flattened, matrix, naming
from robot_rl.data.external.recorded import MAX_STEPS, ImportRequest

_AS_FOUND = "To import what is whole on the disk, whatever the metadata says, give as_found=true"
_MAX_NAMED = 10


class Fragment(NamedTuple):
    """An episode's rows in one file."""

    file: Path
    rows: np.ndarray
    frame_indices: np.ndarray | None
    rewards: np.ndarray


@dataclass(frozen=True)
class Located:
    number: int
    parts: list[Fragment]
    places: np.ndarray  # For each row as it is stored, which step it is.
    clips: dict[str, Clip]
    is_cut_short: bool

    @property
    def length(self) -> int:
        return len(self.places)

    @property
    def rewards(self) -> np.ndarray:
        return np.concatenate([part.rewards for part in self.parts])


class Survey:
    """Locates the episodes. A mismatch is an error, or with `as_found`, a warning."""

    def __init__(self, metadata: Metadata, request: ImportRequest) -> None:
        self._metadata, self._request = metadata, request
        self._mismatches: list[str] = []
        files = metadata.data_files()
        readable = [file for file in files if not absence(file)]
        if not readable:
            file = next(iter(files), None) or metadata.data_file(min(metadata.listed, default=0))
            raise ValueError(
                f"it has no data at the data_path of {INFO_FILE}: {self._name(file)} "
                f"{absence(file)}"
            )
        self.layout: Layout = read_layout(metadata, readable[0], request)
        parts = self._parts({file: files[file] for file in readable})
        self._require_files(files, parts)
        found = (self._located(number, parts[number]) for number in sorted(parts))
        self.episodes = [each for each in found if each]
        self._check_totals(parts)
        if left := sorted({*metadata.listed, *parts} - {each.number for each in self.episodes}):
            request.warn(f"Left out, since they are not whole: episodes {_some(left)}.")
        if self._mismatches:
            request.warn(f"Taken as found, though {_some(self._mismatches, '; ')}.")

    def _mismatch(self, problem: str, advice: str = "") -> None:
        if not self._request.as_found:
            raise ValueError(f"{problem}. {advice}{_AS_FOUND}")
        self._mismatches.append(problem)

    def _name(self, file: Path) -> Path:
        return file.relative_to(self._metadata.root)

    def _parts(self, files: dict[Path, int | None]) -> dict[int, list[Fragment]]:
        by_file, count = {}, 0
        for file in files:
            try:
                by_file[file] = self._parts_in(file)
            except ValueError as error:
                self._mismatch(str(error))
                continue
            if (count := count + sum(len(p.rows) for p in by_file[file].values())) > MAX_STEPS:
                raise ValueError(f"it is over the limit of {MAX_STEPS:,} steps")
        # Where a file is named for its episode, so is its video, and the two must stay a pair.
        named = {
            f: files[f] for f, own in by_file.items() if len(own) == 1 and files[f] is not None
        }
        inside = {file: next(iter(by_file[file])) for file in named}
        if self.layout.videos or set(named.values()) != set(inside.values()):
            for file, number in named.items():
                if number is not None and number != inside[file]:
                    self._mismatch(f"{self._name(file)} has the episode_index {inside[file]}")
                    by_file[file] = {number: by_file[file][inside[file]]}
        parts = defaultdict(list)
        for own in by_file.values():
            for number, part in own.items():
                parts[number].append(part)
        return dict(parts)

    def _parts_in(self, file: Path) -> dict[int, Fragment]:
        layout, reward = self.layout, self.layout.roles.get("reward", [])
        with naming(self._metadata.root, file):
            parquet = pq.ParquetFile(file)
            present = flattened(parquet.schema_arrow.empty_table()).column_names
        for key in ("episode_index", *layout.numeric, *layout.pictures):
            if key not in present:
                advice = f". {self._request.how_to_leave_out([key])}" * (key != "episode_index")
                raise ValueError(f"{self._name(file)} lacks the column {key}{advice}")
        if not parquet.metadata.num_rows:
            return {}
        indices = [key for key in ("episode_index", "frame_index") if key in present]
        with naming(self._metadata.root, file):
            table = parquet.read(indices + layout.parquet_columns(reward), use_threads=False)
            values = {key: matrix(flattened(table)[key], key)[:, 0] for key in indices + reward}
        owners, frames = values["episode_index"], values.get("frame_index")
        rewards = values[reward[0]].astype(float) if reward else np.zeros(len(owners))
        order = np.argsort(owners, kind="stable")
        return {
            int(owners[rows[0]]): Fragment(
                file, rows, None if frames is None else frames[rows], rewards[rows]
            )
            for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
        }

    def _require_files(self, on_disk: Iterable[Path], parts: dict[int, list[Fragment]]) -> None:
        metadata = self._metadata
        data = {*on_disk, *(metadata.data_file(n) for n in metadata.listed if n not in parts)}
        videos = {
            key: {clip.file for n in metadata.listed if (clip := metadata.clip(n, key))}
            for key in self.layout.videos
        }
        files = data.union(*videos.values())
        if not (absent := {file: why for file in sorted(files) if (why := absence(file))}):
            return
        file, why = next(iter(absent.items()))
        problem = (
            f"{len(absent)} of the {len(files)} data and video files that it lists are missing, "
            f"such as {self._name(file)}" + f", which {why}" * (why != "is missing")
        )
        advice = "Download them. "
        if lacking := [short_name(key) for key, own in videos.items() if own & absent.keys()]:
            problem += f". That affects the camera {' and '.join(lacking)}"
            advice += f"{self._request.how_to_leave_out(lacking)}. "
        if any(own and own <= absent.keys() for own in videos.values()):  # No episode is whole.
            raise ValueError(f"{problem}. {advice}")
        self._mismatch(problem, advice)

    def _located(self, number: int, parts: list[Fragment]) -> Located | None:
        metadata = self._metadata
        listed, where = metadata.listed.get(number), self._name(parts[0].file)
        if listed and len(parts) > 1:
            own = [part for part in parts if part.file == metadata.data_file(number)]
            if own and len(own[0].rows) == listed["length"]:
                other = self._name(next(part.file for part in parts if part is not own[0]))
                self._mismatch(f"episode {number} has more rows than listed, in {other}")
                parts = own
        length = sum(len(part.rows) for part in parts)
        wanted, listing = listed["length"] if listed else length, metadata.list_name
        if not listed:
            self._mismatch(f"{where} has rows of episode {number}, which {listing} lacks")
        elif length > wanted:
            problem = f"episode {number} has more rows than the {wanted} listed in {listing}"
            self._mismatch(f"{problem}: {where} has {length}")
        elif length < wanted:
            problem = f"episode {number} should have {wanted} rows by {listing}"
            self._mismatch(f"{problem}, and {where} has {length}")
        places = np.arange(length)
        if all(part.frame_indices is not None for part in parts):
            places = np.hstack([np.asarray(part.frame_indices, int) for part in parts])
            places -= places.min()
        if not np.array_equal(np.sort(places), np.arange(length)):
            self._mismatch(f"the frame_index of episode {number} in {where} skips or repeats rows")
            return None
        clips = {key: clip for key in self.layout.videos if (clip := metadata.clip(number, key))}
        for key in self.layout.videos:
            if key not in clips:
                problem = f"{listing} does not place episode {number} in {key}"
                self._mismatch(problem, f"{self._request.how_to_leave_out([short_name(key)])}. ")
            if key not in clips or absence(clips[key].file):
                return None
        return Located(number, parts, places, clips, length < wanted)

    def _check_totals(self, parts: dict[int, list[Fragment]]) -> None:
        metadata = self._metadata
        for number, row in metadata.listed.items():
            if number not in parts and not absence(file := metadata.data_file(number)):
                self._mismatch(
                    f"episode {number} should have {row['length']} rows by {metadata.list_name}, "
                    f"and neither {self._name(file)} nor another file has any"
                )
        rows = sum(len(part.rows) for own in parts.values() for part in own)
        for key, found in (("total_episodes", len(parts)), ("total_frames", rows)):
            declared = metadata.info.get(key)
            if isinstance(declared, int | float) and declared != found:
                what = "episodes" if key == "total_episodes" else "rows"
                problem = f"{INFO_FILE} counts {declared} {what} ({key}), and the data has {found}"
                if declared > found:
                    self._mismatch(problem, "Download the rest. ")
                else:  # Nothing can be missing.
                    self._request.warn(f"{problem}.")


def _some(items: list, between: str = ", ") -> str:
    more = len(items) - _MAX_NAMED
    return between.join(map(str, items[:_MAX_NAMED])) + f" and {more} more" * (more > 0)
