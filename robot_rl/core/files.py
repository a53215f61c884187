"""Files that processes share: writes that no kill leaves half done, and noticing them."""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robot_rl.core.errors import InputError, require_known_format


def write_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content`, or what it held before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)  # The rename is durable only once its directory is.
    finally:
        os.close(directory)


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    write_atomically(path, (json.dumps(value, indent=indent) + "\n").encode())


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """The object in the file, less its `format_version`."""
    try:
        found = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged or missing ({error}).") from None
    require_known_format(found.pop("format_version", None), newest_format, path)
    return found


def stamp(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Changes when one of them is written, made or removed."""
    stamps = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            stamps.append((path.name, status.st_ino, status.st_mtime_ns))
    return stamps
