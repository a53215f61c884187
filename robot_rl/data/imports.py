"""Which episodes each `import` added, so that it can be undone as a whole."""

import contextlib
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from robot_rl.core.errors import InputError
from robot_rl.core.files import read_json, write_checksummed_json
from robot_rl.data.episode_list import remove_from_list, update_list
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory

FORMAT_VERSION = 1


class Import(NamedTuple):
    source: str
    episodes: list[str]  # Their ids.


def record_import(run: RunDirectory, source: Path, episode_ids: Iterable[str]) -> None:
    content = {"source": source.resolve().name, "episodes": list(episode_ids)}
    write_checksummed_json(run.imports_dir / f"{uuid.uuid4().hex}.json", content, FORMAT_VERSION)


def imports(
    run: RunDirectory, imported: list[str], source_of: Callable[[str], str]
) -> list[Import]:
    """Groups the ids of the `imported` episodes. Those with no record are grouped by source."""
    record_of: dict[str, tuple[str, str]] = {}
    for file in sorted(run.imports_dir.glob("*.json"), key=lambda file: file.stat().st_mtime_ns):
        with contextlib.suppress(InputError):
            record = Import(**read_json(file, FORMAT_VERSION, verify=True))
            record_of |= dict.fromkeys(record.episodes, (file.name, record.source))
    groups: dict[tuple[str, str], list[str]] = {}
    for episode_id in imported:
        key = record_of.get(episode_id) or ("", source_of(episode_id))
        groups.setdefault(key, []).append(episode_id)
    return [Import(source, episodes) for (_, source), episodes in groups.items()]


def undo_import(run: RunDirectory, episode_ids: list[str]) -> Path:
    """Moves the episodes, their labels and their reviews to a folder, and returns that."""
    with run.writing():
        store, folder = EpisodeStore(run.episodes_dir), run.imports_dir / "undone"
        episodes = [store.paths[each] for each in episode_ids if each in store]
        folder.mkdir(parents=True, exist_ok=True)
        update_list(run.episodes_dir)
        # After a kill, the list gains the remaining files again, and no episode counts as missing.
        remove_from_list(run.episodes_dir, {file.name for file in episodes})
        labels, reviews = map(store.labels_path, episode_ids), map(run.review_file, episode_ids)
        for file in (*episodes, *labels, *reviews):
            with contextlib.suppress(FileNotFoundError):
                file.replace(folder / file.name)
    return folder
