"""Finds the role of each column of a LeRobot data set, under the many names in use."""

import math
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_rl.data.external import columns as column
from robot_rl.data.external.lerobot.metadata import INFO_FILE, Metadata
from robot_rl.data.external.lerobot.streams import (
    Rows,
    Video,
    absence,
    flattened,
    is_numeric,
    is_picture,
    naming,
    picture,
)
from robot_rl.data.external.recorded import MAX_ARRAY_NUMBERS, ImportRequest
from robot_rl.data.external.roles import ROLES, named_for

_OURS = (column.SHOWS_SUCCESS, column.TOOL_POSES, column.IS_BACKWARD)
_BOOKKEEPING = re.compile(r"(episode_|frame_|task_)?index|timestamp|is_(first|last)|task")
_NOT_OBSERVED = re.compile(
    r"(actions?|next|complementary_\w+|annotation)[._].*|discount|.*_index|.*reward.*"
)


@dataclass(frozen=True)
class Layout:
    roles: dict[str, list[str]]  # An action may be several columns side by side.
    fields: dict[str, str]  # This and the next two map a column to its name in the episode.
    pictures: dict[str, str]
    videos: dict[str, str]
    stored_in: dict[str, str]  # For each column, the top-level parquet column that holds it.

    @property
    def numeric(self) -> list[str]:
        return list(dict.fromkeys([*self.fields, *(k for ks in self.roles.values() for k in ks)]))

    def parquet_columns(self, keys: list[str]) -> list[str]:
        return list(dict.fromkeys(self.stored_in[key] for key in keys))


def short_name(key: str) -> str:
    return re.sub(r"^observations?\.(images\.)?", "", key)


def read_layout(metadata: Metadata, file: Path, request: ImportRequest) -> Layout:
    """Reads the layout from one data file, and warns of each column that is left out."""
    with naming(metadata.root, file):
        empty = pq.read_schema(file).empty_table()
    leaves = [(f, top) for top in empty.column_names for f in flattened(empty.select([top])).schema]
    stored_in = {leaf.name: top for leaf, top in leaves}
    kinds = {leaf.name: leaf.type for leaf, _ in leaves}
    videos = [key for key, feature in metadata.features.items() if feature["dtype"] == "video"]
    declared = [key for key in metadata.features if key in kinds or key not in empty.column_names]
    keys = [
        key
        for key in dict.fromkeys([*declared, *videos, *kinds])
        if (key in videos or stored_in.get(key) not in videos)
        and not request.leaves_out(key, short_name(key))
        and not _BOOKKEEPING.fullmatch(key)
    ]
    numeric = [key for key in keys if key in kinds and is_numeric(kinds[key])]
    roles = _roles(metadata, keys, numeric, file, request)
    taken = {key for own in roles.values() for key in own if not key.startswith("observation.")}
    fields, pictures, colour_videos, depth, unused = (list[str]() for _ in range(5))
    for key in (key for key in keys if key not in taken):
        feature = metadata.features.get(key, {})
        if key in videos:
            (depth if _is_depth_video(metadata, key) else colour_videos).append(key)
        elif key in kinds and is_picture(kinds[key]):
            is_depth = _is_depth_picture(metadata, key, stored_in[key], file)
            (depth if is_depth else pictures).append(key)
        elif key in numeric and _is_state(key, feature.get("shape") or []):
            fields.append(key)
        elif feature.get("dtype") == "image" and key not in kinds:
            raise ValueError(_lacking(metadata, file, key, request))
        else:
            unused.append(key)
    if depth:
        request.warn(f"Left out, since only colour cameras are used: depth {', '.join(depth)}.")
    if unused:
        described = (key + " (not in the data)" * (key not in kinds) for key in unused)
        request.warn(
            f"Left out, since they are not read as state or cameras: {', '.join(described)}."
        )
    cameras = _distinct_names(pictures + colour_videos)
    return Layout(
        roles,
        _distinct_names(fields),
        {key: cameras[key] for key in pictures},
        {key: cameras[key] for key in colour_videos},
        stored_in,
    )


def _roles(
    metadata: Metadata, keys: list[str], numeric: list[str], file: Path, request: ImportRequest
) -> dict[str, list[str]]:
    roles = {key: [key] for key in _OURS if key in numeric}
    has = f"Its columns of numbers are {', '.join(numeric) or 'none'}"
    for role in request.columns.keys() - ROLES.keys():
        raise ValueError(f"columns= can name only {', '.join(ROLES)}, and not {role}")
    for role, (ours, _) in ROLES.items():
        if role in request.columns:
            roles[role] = request.columns[role].split("+")
            for key in set(roles[role]) - set(numeric):
                raise ValueError(f"it has no column {key} for columns=. {has}")
        elif found := named_for(role, keys):
            key = min(found, key=lambda key: (key not in numeric, key != ours))
            if key not in numeric:
                raise ValueError(_lacking(metadata, file, key, request))
            roles[role] = [key]
    if "action" not in roles:
        raise ValueError(
            f"{INFO_FILE} has no `action` or `actions`. {has}. Name it as "
            "'columns={action:NAME}', or several side by side as NAME+NAME"
        )
    return roles


def _lacking(metadata: Metadata, file: Path, key: str, request: ImportRequest) -> str:
    name = file.relative_to(metadata.root)
    return f"{name} has no column {key} that can be read. {request.how_to_leave_out([key])}"


def _is_state(key: str, shape: list[int]) -> bool:
    is_large = len(shape) > 1 and math.prod(side or 1 for side in shape) > MAX_ARRAY_NUMBERS
    return not is_large and (key.startswith("observation") or not _NOT_OBSERVED.fullmatch(key))


def _is_declared_depth(feature: dict) -> bool:
    metadata = (feature.get("info") or {}) | (feature.get("video_info") or {})
    return bool(metadata.get("is_depth_map") or metadata.get("video.is_depth_map"))


def _is_depth_picture(metadata: Metadata, key: str, stored_in: str, file: Path) -> bool:
    if _is_declared_depth(metadata.features.get(key, {})):
        return True
    try:
        first: pa.Table = next(Rows(metadata.root, [stored_in]).at(file, np.zeros(1, int)))
        return picture(metadata.root, first[key][0].as_py()).dtype != np.uint8
    except ValueError:
        return "depth" in key.lower()


def _is_depth_video(metadata: Metadata, key: str) -> bool:
    if _is_declared_depth(metadata.features[key]):
        return True
    clips = (metadata.clip(number, key) for number in metadata.listed)
    if file := next((clip.file for clip in clips if clip and not absence(clip.file)), None):
        with suppress(ValueError), closing(Video(metadata.root, metadata.fps)) as video:
            parts = video.pixel_format(file).components
            return parts[0].bits > 8 and (len(parts) == 1 or "depth" in key.lower())
    return "depth" in key.lower()


def _distinct_names(keys: list[str]) -> dict[str, str]:
    """Maps each column to its short name, or to its full name where two short ones clash."""
    short = [short_name(key) for key in keys]
    return {k: name if short.count(name) == 1 else k for k, name in zip(keys, short, strict=True)}
