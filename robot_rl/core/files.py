"""Atomic writes, checksummed JSON and quarantine, for files that processes share."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robot_rl.core.errors import Damaged, require_known_format

DAMAGED_FOLDER = "damaged"


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file so that, even after a kill, it holds all of `content` or what it held."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(partial.unlink, missing_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
            cleanup.callback(os.close, directory := os.open(path.parent, os.O_RDONLY))
            os.fsync(directory)  # The rename is durable only once its directory is.
    except OSError as error:  # A full disk's error names no file.
        raise OSError(error.errno, error.strerror, str(path)) from None


def remove_partials(directory: Path) -> None:
    """Deletes the partial files of killed writers. Only the directory's one writer may call it."""
    for partial in directory.glob(".*.partial"):
        partial.unlink(missing_ok=True)


def quarantine_dir(directory: Path) -> Path:
    """The quarantine folder for the directory's damaged files."""
    return directory.parent / DAMAGED_FOLDER / directory.name


def quarantine(path: Path) -> Path:
    quarantine_dir(path.parent).mkdir(parents=True, exist_ok=True)
    return path.replace(quarantine_dir(path.parent) / path.name)


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    write_atomically(path, (json.dumps(value, indent=indent) + "\n").encode())


def write_checksummed_json(path: Path, value: dict, version: int, indent: int | None = 2) -> None:
    """Writes JSON with a format version and a checksum, for a file that people do not edit."""
    write_json(path, {"format_version": version} | value | {"crc32": json_crc32(value)}, indent)


def read_json(path: Path, newest_format: int, verify: bool = False) -> dict[str, Any]:
    """Returns the file's JSON object, without its `format_version` and checksum."""
    try:
        found = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise Damaged(path, error) from None
    require_known_format(found.pop("format_version", None), newest_format, path)
    checksum = found.pop("crc32", None)
    if verify and checksum != json_crc32(found):
        raise Damaged(path, "it does not match its checksum")
    return found


def json_crc32(value: object) -> int:
    return zlib.crc32(json.dumps(value).encode())


def stamp(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """A value that changes whenever one of the files is written, created or removed."""
    stamps = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            stamps.append((path.name, status.st_ino, status.st_mtime_ns))
    return stamps
