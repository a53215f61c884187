"""A folder of episodes, oldest first, with their labels beside them."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.core.episode import Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import (
    quarantine,
    quarantine_dir,
    read_json,
    write_atomically,
    write_checksummed_json,
)
from robot_rl.core.log import log
from robot_rl.data.episode_file import EpisodeSummary, decode_episode, decode_summary
from robot_rl.data.episode_list import append_to_list, listed_count
from robot_rl.settings.schema.task import TaskSettings

LABELS_FORMAT_VERSION = 1


def episode_files(directory: Path) -> dict[str, Path]:
    """The episodes' files by id, in the order of their numbers, since a wall clock can jump."""
    names = (re.fullmatch(r"(\d+)-(\w+)\.npz", path.name) for path in directory.glob("*.npz"))
    numbered = sorted((int(name[1]), name[2], name[0]) for name in names if name)
    return {episode_id: directory / file for _, episode_id, file in numbered}


def has_own_episodes(directory: Path) -> bool:
    """Whether the folder has an episode that was not imported. A damaged one counts."""
    try:
        files = reversed(episode_files(directory).values())
        return any(not decode_summary(file).is_imported for file in files)
    except InputError:
        return True


def episode_number(file: Path) -> int:
    return int(file.name.partition("-")[0])


def next_number(files: Iterable[Path]) -> int:
    return max(map(episode_number, files), default=-1) + 1


class EpisodeStore:
    """A folder of episodes with one writer at a time. A file never changes once it is written."""

    def __init__(self, directory: Path, adapt: Callable[[Episode], Episode] | None = None) -> None:
        """`adapt` maps imported episodes onto the task. Without it, they load as recorded."""
        self._directory, self._adapt = directory, adapt
        self.rescan()
        held = [*self.paths.values(), *self.lost.values()]
        self._next_number = max(next_number(held), listed_count(directory))

    def __len__(self) -> int:
        return len(self.paths)

    def __contains__(self, episode_id: str) -> bool:
        return episode_id in self.paths

    def rescan(self) -> None:
        """Lists the files again. `lost` are those in quarantine that have not been restored."""
        self.paths = episode_files(self._directory)
        quarantined = episode_files(quarantine_dir(self._directory))
        self.lost = {name: path for name, path in quarantined.items() if name not in self.paths}

    def add(self, episode_id: str, content: bytes) -> None:
        """Stores an encoded episode durably. One that was quarantined gets its old number back."""
        lost = self.lost.get(episode_id)
        name = lost.name if lost else f"{self._next_number:06d}-{episode_id}.npz"
        write_atomically(self._directory / name, content)
        self.paths[episode_id] = self._directory / name
        if lost:
            self.lost.pop(episode_id).unlink(missing_ok=True)
        else:
            append_to_list(self._directory, name)
            self._next_number += 1

    def take_over(self, other: "EpisodeStore") -> None:
        """Moves the episodes of another store into this one, each after its labels."""
        self._directory.mkdir(exist_ok=True)
        for episode_id, path in other.paths.items():
            other.labels_path(episode_id).replace(self.labels_path(episode_id))
            name = f"{self._next_number:06d}-{episode_id}.npz"
            self.paths[episode_id] = path.replace(self._directory / name)
            append_to_list(self._directory, name)
            self._next_number += 1

    def quarantine(self, episode_id: str) -> Path:
        self.lost[episode_id] = quarantine(self.paths[episode_id])
        del self.paths[episode_id]
        return self.lost[episode_id]

    def load(self, episode_id: str) -> Episode:
        return self.adapted(decode_episode(self.paths[episode_id]))

    def load_without_images(self, episode_id: str, task: TaskSettings | None = None) -> Episode:
        """Loads an episode without its images. Given a task, it refuses one made for another."""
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
        """Loads every episode without its images, and logs each damaged one that it leaves out."""
        episodes = []
        for episode_id in self.paths:
            try:
                episodes.append(self.load_without_images(episode_id, task))
            except Damaged as error:
                log(f"Left out: {error}")
        return episodes

    def summaries(self) -> list[EpisodeSummary]:
        """Summarises each undamaged episode, as recorded. `EpisodeIndex` adds the labels."""
        summaries = []
        for path in self.paths.values():
            with contextlib.suppress(Damaged):
                summaries.append(decode_summary(path))
        return summaries

    def save_labels(self, episode_id: str, success: ArrayLike, labelled_by: str) -> None:
        labels = {"labelled_by": labelled_by, "success_frames": np.flatnonzero(success).tolist()}
        write_checksummed_json(self.labels_path(episode_id), labels, LABELS_FORMAT_VERSION)

    def read_labels(self, episode_id: str) -> dict[str, Any]:
        return read_json(self.labels_path(episode_id), LABELS_FORMAT_VERSION)

    def load_labels(self, episode: Episode) -> np.ndarray:
        """Returns, for each frame of a demonstration, whether it shows success."""
        try:
            return shows_success(self.read_labels(episode.id), episode.steps)
        except (TypeError, ValueError, LookupError) as error:
            raise Damaged(self.labels_path(episode.id), error) from None

    def labels_path(self, episode_id: str) -> Path:
        return self._directory / f"{episode_id}.labels.json"


def shows_success(labels: dict[str, Any], steps: int) -> np.ndarray:
    success = np.zeros(steps + 1, bool)
    success[list(labels["success_frames"])] = True
    return success


def layout_mismatch(episode: Episode, task: TaskSettings) -> str | None:
    """Says how the episode's actions, state or arms differ from the task's, or returns None."""
    if episode.axes != task.axes:
        return f"has the axes [{', '.join(episode.axes)}], not task.axes [{', '.join(task.axes)}]"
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
