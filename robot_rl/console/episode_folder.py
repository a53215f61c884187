"""A run's episodes or an evaluation's trials, as the console follows them while they change."""

import threading
from pathlib import Path

from robot_rl.core.errors import InputError
from robot_rl.data.episode_list import missing_episodes
from robot_rl.data.index import EpisodeIndex, IndexedEpisode
from robot_rl.data.run_directory import RunDirectory


class EpisodeFolder:
    """A file that cannot be read hides no other."""

    def __init__(self, directory: RunDirectory, first_number: int = 0) -> None:
        self.first_number = first_number  # Trials count from 1, as in their video.
        self.directory, self.index = directory, EpisodeIndex(directory)
        self._lock = threading.Lock()
        self.known: dict[str, IndexedEpisode] = {}  # By id, as of the last `refresh`.

    def refresh(self) -> list[IndexedEpisode]:
        with self._lock:
            self.index.read_labels(skips_damage=True)
            self.index.read_episodes(skip=InputError)
            first = self.first_number
            entries = [each._replace(number=first + each.number) for each in self.index.episodes()]
            self.known = {entry.recorded.id: entry for entry in entries}
        return entries

    def damaged_episodes(self) -> dict[Path, str]:
        """With what is wrong with each, be it in place, in quarantine or missing."""
        folder = self.directory.episodes_dir
        errors = [*self.index.damage.items(), *((e.path, e) for e in missing_episodes(folder))]
        lost = self.index.store.lost.values()
        return {path: str(error) for path, error in errors if path} | {
            path: f"{path} is damaged, and training has left it out." for path in lost
        }
