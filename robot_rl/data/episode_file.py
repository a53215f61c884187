"""An episode as an .npz file, which `numpy.load` opens without this package."""

import contextlib
import io
import json
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from robot_rl.core.actions import AXES
from robot_rl.core.episode import Direction, End, Episode, Judge, Kind, Origin
from robot_rl.core.errors import Damaged, InputError, require_known_format
from robot_rl.core.files import json_crc32
from robot_rl.core.state_dict import prefixed, under
from robot_rl.data.npz_reader import NpzReader

FORMAT_VERSION = 1
_METADATA: dict[str, Any] = {
    "id": str,
    "kind": str,
    "task": str,
    "period_s": int | float,
    "end": str,
    "fault": str | None,
    "fault_is_terminal": bool,
    "simulator_success": bool | None,
    "judge": str | None,
    "direction": str,
    "reset_helped": bool,
    "actor": str | None,
    "classifier_sha256": str | None,
}
_OPTIONAL_ARRAYS = ("success_probabilities", "stage_rewards", "base_actions")
_ARRAYS = ("tool_poses", "proposals", "actions", "sources", "weights_versions", "rewards")
_COMMENT_MARK, _TAIL_BYTES = b"robot-rl outline 2 ", 16_000
_END_RECORD, _END_RECORD_BYTES, _NO_COMMENT = b"PK\x05\x06", 22, bytes(2)  # Of a zip archive.
_DAMAGE = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, OverflowError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, struct.error),
)


class EpisodeSummary(NamedTuple):
    """The few fields of an episode that lists and plots need. It is quick to read."""

    id: str
    kind: Kind
    period_s: float
    end: End
    judge: Judge | None
    steps: int
    human_steps: int
    success_probabilities: list[float] | None
    direction: Direction = "forward"
    simulator_success: bool | None = None
    reset_helped: bool = False
    actor: str | None = None
    is_imported: bool = False


def encode_episode(episode: Episode) -> bytes:
    write_episode(content := io.BytesIO(), episode)
    return content.getvalue()


def write_episode(file: BinaryIO, episode: Episode) -> None:
    """Writes to an empty file, open for reading too. Memory-mapped frames are not loaded."""
    metadata = {name: getattr(episode, name) for name in (*_METADATA, "crops")}
    if episode.origin:
        metadata["origin"] = vars(episode.origin)
    if episode.axes != AXES:
        metadata["axes"] = episode.axes
    arrays = {
        "facts": np.array(json.dumps({"format_version": FORMAT_VERSION} | metadata)),
        **{name: getattr(episode, name) for name in _ARRAYS},
        **prefixed("state", episode.state),
        **prefixed("image_times_s", episode.image_times_s),
        **{f"images/{camera}": frames for camera, frames in episode.images.items()},
        **prefixed("uncropped", episode.uncropped),
    }
    arrays |= {name: a for name in _OPTIONAL_ARRAYS if (a := getattr(episode, name)) is not None}
    # As numpy.savez_compressed does, but at the fastest level: the arm is waiting.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, np.memmap) and not isinstance(array.base, np.ndarray):
                    with Path(str(array.filename)).open("rb") as whole:
                        shutil.copyfileobj(whole, member)
                else:
                    np.save(member, array, allow_pickle=False)
    file.truncate(file.tell() - len(_NO_COMMENT))
    file.seek(checksum := 0)
    while chunk := file.read(2**20):
        checksum = zlib.crc32(chunk, checksum)
    file.write(_comment(checksum, episode))


def _comment(checksum: int, episode: Episode) -> bytes:
    """The archive's comment: a checksum of all bytes before it, and the summary if that fits."""
    summary = summary_of(episode)._asdict()
    if not episode.is_imported:  # Format 1 has this key only where it is true.
        del summary["is_imported"]
    text = _COMMENT_MARK + json.dumps([summary, json_crc32(summary)]).encode()
    comment = b"crc32 %08x " % checksum + (text if len(text) <= _TAIL_BYTES else b"")
    return len(comment).to_bytes(2, "little") + comment


def decode_episode(source: Path | bytes, *, images: bool = True) -> Episode:
    with _opened(source) as (file, metadata):
        fields = {name: metadata[name] for name in _METADATA}
        for name, kind in _METADATA.items():
            if not isinstance(fields[name], kind):
                raise ValueError(f"its {name} has the wrong type")
        fields.update({name: file[name] for name in _ARRAYS})
        fields.update({name: file.get(name) for name in _OPTIONAL_ARRAYS})
        return Episode(
            **fields,
            state=under("state", file),
            image_times_s=under("image_times_s", file),
            images=under("images", file) if images else {},
            crops={name: tuple(crop) for name, crop in dict(metadata["crops"]).items()},
            uncropped=under("uncropped", file) if images else {},
            origin=_origin(metadata),
            axes=tuple(metadata.get("axes", AXES)),
        )


def decode_summary(path: Path) -> EpisodeSummary:
    """Reads the summary from the archive's comment, or if it is not there, from the arrays."""
    with contextlib.suppress(*_DAMAGE), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        fields, checksum = json.loads(file.read().rpartition(_COMMENT_MARK)[2])
        if checksum == json_crc32(fields):
            return EpisodeSummary(**fields)
    return summary_of(decode_episode(path, images=False))


def origin_of(path: Path) -> Origin | None:
    """Where an imported episode came from, read without its arrays. None if the file is damaged."""
    with contextlib.suppress(InputError), _opened(path) as (_, metadata):
        return _origin(metadata)
    return None


def _origin(metadata: dict[str, Any]) -> Origin | None:
    return Origin(**metadata["origin"]) if "origin" in metadata else None


def summary_of(episode: Episode) -> EpisodeSummary:
    fields = {name: getattr(episode, name) for name in EpisodeSummary._fields}
    if (scores := episode.success_probabilities) is not None:
        fields["success_probabilities"] = scores.astype(float).round(3).tolist()
    return EpisodeSummary(**fields)


def verify_episode(source: Path | bytes) -> Episode:
    """Decodes an episode, and checks every byte of the file against its checksum."""
    episode = decode_episode(source)
    with _opened(source):
        content = source.read_bytes() if isinstance(source, Path) else source
        body = content[: content.rindex(_END_RECORD) + _END_RECORD_BYTES - len(_NO_COMMENT)]
        if content[len(body) :] != _comment(zlib.crc32(body), episode):
            raise ValueError("it does not match its checksum")
    return episode


@contextlib.contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[NpzReader, dict[str, Any]]]:
    path = source if isinstance(source, Path) else None
    try:
        with zipfile.ZipFile(
            io.BytesIO(source) if isinstance(source, bytes) else source
        ) as archive:
            file = NpzReader(archive)
            metadata = dict(json.loads(str(file["facts"])))
            require_known_format(
                metadata.get("format_version"), FORMAT_VERSION, path or "the episode"
            )
            yield file, metadata
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise Damaged(path, error) from None
