"""A folder of episodes, oldest first, with their labels beside them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import read_json, write_atomically, write_json
from robot_rl.core.task_settings import TaskSettings
from robot_rl.data.episode_file import decode_episode

_LABELS_FORMAT_VERSION = 1


class EpisodeStore:
    """Has one writer at a time. An episode's file is never changed once it is written."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        names = (re.fullmatch(r"(\d+)-(\w+)\.npz", path.name) for path in directory.glob("*.npz"))
        numbered = sorted((int(name[1]), name[2], name[0]) for name in names if name)
        self.paths = {episode_id: directory / file for _, episode_id, file in numbered}
        self._next_number = numbered[-1][0] + 1 if numbered else 0

    def __len__(self) -> int:
        return len(self.paths)

    def __contains__(self, episode_id: str) -> bool:
        return episode_id in self.paths

    def add(self, episode_id: str, content: bytes) -> None:
        """Returns once the encoded episode is durable."""
        path = self._directory / f"{self._next_number:06d}-{episode_id}.npz"
        write_atomically(path, content)
        self.paths[episode_id] = path
        self._next_number += 1

    def load(self, episode_id: str) -> Episode:
        return decode_episode(self.paths[episode_id])

    def without_images(self, task: TaskSettings | None = None) -> list[Episode]:
        """Given a task, it refuses episodes that were made for another."""
        episodes = [decode_episode(path, images=False) for path in self.paths.values()]
        for episode in episodes if task else ():
            if task and (misfit := layout_misfit(episode, task)):
                raise InputError(
                    f"{self.paths[episode.id]} {misfit}. Move it out of the run, or use the task "
                    "that it was recorded for."
                )
        return episodes

    def save_labels(self, episode_id: str, success: ArrayLike, labelled_by: str) -> None:
        labels = {
            "format_version": _LABELS_FORMAT_VERSION,
            "labelled_by": labelled_by,
            "success_frames": np.flatnonzero(success).tolist(),
        }
        write_json(self._labels_path(episode_id), labels)

    def load_labels(self, episode: Episode) -> np.ndarray:
        """For each frame, whether it shows success."""
        path = self._labels_path(episode.id)
        success = np.zeros(episode.steps + 1, bool)
        try:
            success[read_json(path, _LABELS_FORMAT_VERSION)["success_frames"]] = True
        except (TypeError, LookupError) as error:
            raise InputError(f"{path} is damaged ({error}).") from None
        return success

    def _labels_path(self, episode_id: str) -> Path:
        return self._directory / f"{episode_id}.labels.json"


def layout_misfit(episode: Episode, task: TaskSettings) -> str | None:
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
