"""The actor's files: episodes and labels that await an ack, and copies of the last ones sent."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from robot_rl.core.errors import Damaged
from robot_rl.core.files import quarantine, read_json, write_atomically, write_json
from robot_rl.core.log import log
from robot_rl.data.episode_file import decode_summary
from robot_rl.data.episode_store import episode_files, next_number
from robot_rl.data.labels import FORMAT_VERSION
from robot_rl.data.run_directory import RunDirectory

KEPT_COPIES = 20


class Outbox:
    """Actors may share an outbox. A file that is gone has then been uploaded by another."""

    def __init__(self, run: RunDirectory) -> None:
        self._directory, self._sent = run.outbox_dir, run.sent_dir
        self._paths = episode_files(self._directory)
        self._number = next_number([*self._paths.values(), *episode_files(self._sent).values()])
        self.steps: dict[str, int] = {}  # Of each episode that waits, oldest first.
        self.reviews: dict[str, dict[str, Any]] = {}
        self._ahead: dict[str, dict[str, Any]] = {}  # Written, and not yet given to `update_label`.
        self._writer = ThreadPoolExecutor(max_workers=1)
        for path in [*self._paths.values(), *self._directory.glob("[0-9a-f]*.json")]:
            try:
                if path.suffix == ".json":
                    self.reviews[path.stem] = read_json(path, FORMAT_VERSION)
                else:
                    self.steps[path.stem.partition("-")[2]] = decode_summary(path).steps
            except Damaged as error:
                _quarantine(path, str(error))

    def add(self, episode_id: str, content: bytes, steps: int) -> None:
        path = self._directory / f"{self._number:06d}-{episode_id}.npz"
        write_atomically(path, content)
        self._paths[episode_id], self.steps[episode_id] = path, steps
        self._number += 1

    def write_ahead(self, episode_id: str, changes: dict[str, Any]) -> None:
        """Saves a label without waiting for the disk, so that it outlives a kill in mid-motion."""
        self._ahead[episode_id] = ahead = self._ahead.get(episode_id, {}) | changes
        self._writer.submit(self._write, episode_id, self.reviews.get(episode_id, {}) | ahead)

    def update_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        changes = self.reviews.get(episode_id, {}) | changes
        self._writer.submit(self._write, episode_id, changes).result()
        self.reviews[episode_id] = changes
        self._ahead.pop(episode_id, None)

    def content(self, episode_id: str) -> bytes | None:
        """The file of a pending episode, or of a kept copy."""
        path = self._paths.get(episode_id) or episode_files(self._sent).get(episode_id)
        with contextlib.suppress(FileNotFoundError):
            return path.read_bytes() if path else None
        return None

    def acknowledge(self, episode_id: str) -> None:
        self.steps.pop(episode_id, None)
        if path := self._paths.pop(episode_id, None):
            with contextlib.suppress(OSError):  # At worst it is sent once more.
                self._sent.mkdir(exist_ok=True)
                path.replace(self._sent / path.name)
            self.keep_copies(KEPT_COPIES)

    def acknowledge_review(self, episode_id: str, changes: dict[str, Any]) -> None:
        if self.reviews.get(episode_id) == changes:  # Otherwise a later change is still to be sent.
            del self.reviews[episode_id]
            if episode_id not in self._ahead:
                self._review_path(episode_id).unlink(missing_ok=True)

    def reject(self, episode_id: str, is_review: bool, reason: str) -> None:
        if (self.reviews if is_review else self.steps).pop(episode_id, None) is None:
            log(f"The learner cannot take episode {episode_id}: {reason}")
            return
        path = self._review_path(episode_id) if is_review else self._paths.pop(episode_id)
        _quarantine(path, f"the learner cannot take {path.name}: {reason}")

    def keep_copies(self, count: int) -> None:
        for old in [*reversed(episode_files(self._sent).values())][count:]:
            old.unlink(missing_ok=True)

    def _write(self, episode_id: str, changes: dict[str, Any]) -> None:
        write_json(self._review_path(episode_id), {"format_version": FORMAT_VERSION} | changes)

    def _review_path(self, episode_id: str) -> Path:
        return self._directory / f"{episode_id}.json"


def _quarantine(path: Path, why: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        log(f"Quarantined as {quarantine(path)}: {why}")
