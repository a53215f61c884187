"""`manifest.json`: what a run was made with, and which models it should hold."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from robot_rl.core.errors import Damaged
from robot_rl.core.files import read_json, write_checksummed_json

FORMAT_VERSION = 1


@dataclass
class Manifest:
    settings: dict[str, Any] = field(default_factory=dict)  # The fixed settings, by dotted key.
    limits: dict[str, Any] = field(default_factory=dict)  # The widest that the run allows.
    sha256: dict[str, str] = field(default_factory=dict)  # Of each model's file, by its path.
    checkpoints: dict[str, list[str]] = field(default_factory=dict)  # Their names, by folder.


class ManifestFile:
    def __init__(self, path: Path, lock_path: Path) -> None:
        self.path, self._lock = path, filelock.FileLock(lock_path)

    def read(self) -> Manifest:
        try:
            return Manifest(**read_json(self.path, FORMAT_VERSION, verify=True))
        except TypeError as error:
            raise Damaged(self.path, error) from None

    def load(self) -> Manifest:
        """Returns the manifest, or an empty one if the file is missing or damaged."""
        with contextlib.suppress(Damaged):
            return self.read()
        return Manifest()

    @contextlib.contextmanager
    def editing(self) -> Iterator[Manifest]:
        """Yields the manifest and saves any change, under a lock: `classifier` may be running."""
        with self._lock:
            manifest = self.load()
            before = dataclasses.asdict(manifest)
            yield manifest
            if vars(manifest) != before:
                write_checksummed_json(self.path, vars(manifest), FORMAT_VERSION)
