"""A folder of episodes, oldest first, with their labels beside them."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.core.episode import Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import (
    aside,
    quarantine,
    read_json,
    write_atomically,
    write_checksummed_json,
)
from robot_rl.core.log import log
from robot_rl.data.episode_file import EpisodeSummary, decode_episode, decode_summary
from robot_rl.data.episode_list import add_to_index, listed_count
from robot_rl.settings.schema.task import TaskSettings

LABELS_FORMAT_VERSION = 1
_T = TypeVar("_T")


def episode_files(directory: Path) -> dict[str, Path]:
    """By id, oldest first. Order comes from the names, since a wall clock can jump."""
    names = (re.fullmatch(r"(\d+)-(\w+)\.npz", path.name) for path in directory.glob("*.npz"))
    numbered = sorted((int(name[1]), name[2], name[0]) for name in names if name)
    return {episode_id: directory / file for _, episode_id, file in numbered}


def has_own_episodes(directory: Path) -> bool:
    """Any that were not imported. A damaged one counts."""
    try:
        files = reversed(episode_files(directory).values())
        return any(not decode_summary(file).is_imported for file in files)
    except InputError:
        return True


def next_number(files: Iterable[Path]) -> int:
    return max((int(file.name.partition("-")[0]) for file in files), default=-1) + 1


class EpisodeStore:
    """Has one writer at a time. An episode's file is never changed once it is written."""

    def __init__(self, directory: Path, adapt: Callable[[Episode], Episode] | None = None) -> None:
        """Imported episodes are loaded through `adapt`, or with none, as they were recorded."""
        self._directory, self._adapt = directory, adapt
        self.paths = episode_files(directory)
        set_apart = episode_files(aside(directory))
        self.lost = {name: path for name, path in set_apart.items() if name not in self.paths}
        self.damage: dict[Path, Damaged] = {}  # What listing the episodes has had to skip.
        held = [*self.paths.values(), *self.lost.values()]
        self._next_number = max(next_number(held), listed_count(directory))

    def __len__(self) -> int:
        return len(self.paths)

    def __contains__(self, episode_id: str) -> bool:
        return episode_id in self.paths

    def add(self, episode_id: str, content: bytes) -> None:
        """Returns once the encoded episode is durable. A lost one gets its old place back."""
        lost = self.lost.get(episode_id)
        name = lost.name if lost else f"{self._next_number:06d}-{episode_id}.npz"
        write_atomically(self._directory / name, content)
        self.paths[episode_id] = self._directory / name
        if lost:
            self.lost.pop(episode_id).unlink(missing_ok=True)
        else:
            add_to_index(self._directory, name)
            self._next_number += 1

    def take_over(self, other: "EpisodeStore") -> None:
        """Moves its episodes here, each after its labels."""
        self._directory.mkdir(exist_ok=True)
        for episode_id, path in other.paths.items():
            other.labels_path(episode_id).replace(self.labels_path(episode_id))
            name = f"{self._next_number:06d}-{episode_id}.npz"
            self.paths[episode_id] = path.replace(self._directory / name)
            add_to_index(self._directory, name)
            self._next_number += 1

    def quarantine(self, episode_id: str) -> Path:
        self.lost[episode_id] = quarantine(self.paths[episode_id])
        del self.paths[episode_id]
        return self.lost[episode_id]

    def load(self, episode_id: str) -> Episode:
        return self.adapted(decode_episode(self.paths[episode_id]))

    def load_without_images(self, episode_id: str, task: TaskSettings | None = None) -> Episode:
        """Given a task, it refuses an episode that was made for another."""
        episode = decode_episode(self.paths[episode_id], images=False)
        if episode.is_imported:
            return self.adapted(episode)
        if task and (mismatch := layout_mismatch(episode, task)):
            raise InputError(
                f"{self.paths[episode_id]} {mismatch}. Move it out of the run, or use the task "
                "that it was recorded for."
            )
        return episode

    def adapted(self, episode: Episode) -> Episode:
        return self._adapt(episode) if self._adapt and episode.is_imported else episode

    def without_images(self, task: TaskSettings | None = None) -> list[Episode]:
        episodes = self._readable(lambda name: self.load_without_images(name, task))
        for error in self.damage.values():
            log(f"Left out: {error}")
        return episodes

    def summaries(self) -> list[EpisodeSummary]:
        return self._readable(lambda name: decode_summary(self.paths[name]))

    def save_labels(self, episode_id: str, success: ArrayLike, labelled_by: str) -> None:
        labels = {"labelled_by": labelled_by, "success_frames": np.flatnonzero(success).tolist()}
        write_checksummed_json(self.labels_path(episode_id), labels, LABELS_FORMAT_VERSION)

    def read_labels(self, episode_id: str) -> dict[str, Any]:
        return read_json(self.labels_path(episode_id), LABELS_FORMAT_VERSION)

    def load_labels(self, episode: Episode) -> np.ndarray:
        """For each frame, whether it shows success."""
        try:
            return shows_success(self.read_labels(episode.id), episode.steps)
        except (TypeError, ValueError, LookupError) as error:
            raise Damaged(self.labels_path(episode.id), error) from None

    def labels_path(self, episode_id: str) -> Path:
        return self._directory / f"{episode_id}.labels.json"

    def _readable(self, read: Callable[[str], _T]) -> list[_T]:
        found = []
        for name, path in self.paths.items():
            try:
                found.append(read(name))
            except Damaged as error:
                self.damage[path] = error
        return found


def shows_success(labels: dict[str, Any], steps: int) -> np.ndarray:
    success = np.zeros(steps + 1, bool)
    success[list(labels["success_frames"])] = True
    return success


def layout_mismatch(episode: Episode, task: TaskSettings) -> str | None:
    if episode.actions.shape[1:] != (task.layout.size,):
        return (
            f"has actions of {np.prod(episode.actions.shape[1:])} numbers, and task.gripper and "
            f"task.second_arm make {task.layout.size}"
        )
    sizes = {name: values.shape[1:] for name, values in episode.state.items()}
    wanted = {name: (size,) for name, size in task.state_sizes.items()}
    if odd := [name for name in sizes | wanted if sizes.get(name) != wanted.get(name)]:
        return f"differs in state/{odd[0]} from task.gripper, second_arm or reward.stages"
    if episode.tool_poses.shape[1:] != (7 * len(task.arms),):
        return "has the poses of another number of arms than task.second_arm makes"
    if episode.direction not in task.directions:
        return "goes backward, and there is no task.backward"
    return None
