"""What a LeRobot data set, v2.1 or v3.0, says that it holds, checked against the disk."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from robot_rl.data.foreign.recorded import MOST_STEPS

INFO_FILE = "meta/info.json"
_VERSIONS = ("v2.0", "v2.1", "v3.0")
_MOST_JSON_BYTES = 100 * 2**20


class Clip(NamedTuple):
    file: Path
    from_s: float


class Listed(NamedTuple):
    number: int
    length: int
    task: str
    data_file: Path
    clips: dict[str, Clip]


@dataclass(frozen=True)
class Metadata:
    fps: float
    features: dict[str, dict[str, Any]]
    episodes: list[Listed]

    def keys(self, dtype: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature["dtype"] == dtype]

    def names(self, key: str) -> list[str]:
        """Of a feature's numbers. They come as a list, a nested list or a dict."""
        return _flat(self.features[key].get("names") or [])


def read_metadata(root: Path) -> Metadata:
    """Raises ValueError and its like, with the cause."""
    with naming(root / INFO_FILE):
        info = json.loads(_text(root / INFO_FILE))
    if (version := info["codebase_version"]) not in _VERSIONS:
        raise ValueError(f"it is of format {version}, and only {', '.join(_VERSIONS)} are read")
    if not 0 < (fps := float(info["fps"])) < 1e4:
        raise ValueError(f"its fps is {fps}")
    found = Metadata(fps, info["features"], [])
    if "action" not in found.features:
        raise ValueError("it has no feature `action`")
    list_episodes = _listed_in_v3 if version == "v3.0" else _listed_in_v2
    found.episodes.extend(sorted(list_episodes(root, info, found.keys("video"))))
    if (total := info.get("total_episodes", 0)) > len(found.episodes):
        raise ValueError(
            f"{INFO_FILE} counts {total} episodes, and {len(found.episodes)} are listed"
        )
    if sum(episode.length for episode in found.episodes) > MOST_STEPS:
        raise ValueError(f"it is over the limit of {MOST_STEPS:,} steps")
    files = {e.data_file for e in found.episodes}
    files |= {clip.file for e in found.episodes for clip in e.clips.values()}
    if missing := sorted(file for file in files if not file.is_file()):
        raise ValueError(
            f"{len(missing)} of the {len(files)} data and video files that it lists are missing, "
            f"such as {missing[0].relative_to(root)}"
        )
    return found


@contextlib.contextmanager
def naming(file: Path) -> Iterator[None]:
    """Parsers do not say which file they failed on."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{file.name} cannot be read ({str(error).rstrip('.')})") from None


def _listed_in_v3(root: Path, info: dict, videos: list[str]) -> list[Listed]:
    def path(template: str, row: dict, prefix: str, **more: str) -> Path:
        numbers = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        return _inside(root, info[template].format(**numbers, **more))

    listed = []
    for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
        with naming(file):
            columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
            rows = pq.read_table(file, columns=columns).to_pylist()
        for row in rows:
            clips = {
                key: Clip(
                    path("video_path", row, f"videos/{key}", video_key=key),
                    row[f"videos/{key}/from_timestamp"],
                )
                for key in videos
            }
            listed.append(_listed(row, path("data_path", row, "data"), clips))
    return listed


def _listed_in_v2(root: Path, info: dict, videos: list[str]) -> list[Listed]:
    def path(template: str, number: int, **more: str) -> Path:
        chunk = number // info.get("chunks_size", 1000)
        text = info[template].format(episode_chunk=chunk, episode_index=number, **more)
        return _inside(root, text)

    listed = []
    for line in filter(str.strip, _text(root / "meta/episodes.jsonl").split("\n")):
        number = (row := json.loads(line))["episode_index"]
        clips = {key: Clip(path("video_path", number, video_key=key), 0.0) for key in videos}
        listed.append(_listed(row, path("data_path", number), clips))
    return listed


def _listed(row: dict, data_file: Path, clips: dict[str, Clip]) -> Listed:
    if (length := int(row["length"])) < 1:
        raise ValueError(f"episode {row['episode_index']} has no rows")
    task = "; ".join(_flat(row.get("tasks") or []))
    return Listed(int(row["episode_index"]), length, task, data_file, clips)


def _inside(root: Path, text: str) -> Path:
    """Links are followed, as in Hugging Face's cache."""
    if Path(text).is_absolute() or ".." in Path(text).parts:
        raise ValueError(f"it lists {text}, which is outside its folder")
    return root / text


def _text(file: Path) -> str:
    if file.stat().st_size > _MOST_JSON_BYTES:
        raise ValueError(f"{file.name} is over the limit of {_MOST_JSON_BYTES // 2**20} MiB")
    return file.read_text("utf-8-sig")


def _flat(names: Any) -> list[str]:
    if isinstance(names, dict) and all(isinstance(index, int) for index in names.values()):
        return sorted(names, key=names.__getitem__)
    if isinstance(names, dict | list):
        inner = names.values() if isinstance(names, dict) else names
        return [name for each in inner for name in _flat(each)]
    return [str(names)]
