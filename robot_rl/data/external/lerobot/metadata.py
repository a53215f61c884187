"""What a LeRobot data set, v2.0 to v3.0, says that it holds."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from robot_rl.data.external.lerobot.streams import Clip, naming
from robot_rl.data.external.recorded import MAX_STEPS

INFO_FILE = "meta/info.json"
_VERSIONS = ("v2.0", "v2.1", "v3.0")
_MAX_JSON_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Metadata:
    root: Path
    info: dict[str, Any]
    list_name: str  # Of the file or folder that lists the episodes.
    listed: dict[int, dict[str, Any]]  # By episode_index.

    @property
    def fps(self) -> float:
        return float(self.info["fps"])

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        return self.info["features"]

    def names(self, key: str) -> list[str]:
        """The names of a feature's numbers, which may be a list, a nested list or a dict."""
        return _flat(self.features.get(key, {}).get("names") or [])

    def task(self, number: int) -> str:
        return "; ".join(_flat(self.listed.get(number, {}).get("tasks") or []))

    def data_files(self) -> dict[Path, int | None]:
        """The files that match data_path, each with the episode number in its name, if any."""
        template = str(Path(self.info["data_path"]))
        self.data_file(0)  # A template that is wrong is refused here.
        parts = re.split(r"\{(\w+)[^}]*\}", template)
        pattern = re.compile(r"(\d+)".join(map(re.escape, parts[::2])))
        found = {}
        for file in sorted(self.root.glob("*".join(parts[::2]))):
            if match := pattern.fullmatch(str(file.relative_to(self.root))):
                numbers = dict(zip(parts[1::2], map(int, match.groups()), strict=True))
                found[file] = numbers.get("episode_index")
        return found

    def data_file(self, number: int) -> Path:
        return self._path("data_path", "data", number)

    def clip(self, number: int, key: str) -> Clip | None:
        """Where an episode's video is. None if the metadata does not place it in a shared file."""
        row, prefix = self.listed.get(number, {}), f"videos/{key}"
        file = self._path("video_path", prefix, number, video_key=key)
        if (from_s := row.get(f"{prefix}/from_timestamp")) is not None:
            to_s = row.get(f"{prefix}/to_timestamp") or from_s + row["length"] / self.fps
            return Clip(file, from_s, to_s)
        return Clip(file, 0.0, None) if "{episode_index" in self.info["video_path"] else None

    def _path(self, template: str, prefix: str, number: int, **more: str) -> Path:
        row, chunk = self.listed.get(number, {}), number // (self.info.get("chunks_size") or 1000)
        try:
            text = self.info[template].format(
                episode_index=number,
                episode_chunk=chunk,
                chunk_index=row.get(f"{prefix}/chunk_index", chunk),
                file_index=row.get(f"{prefix}/file_index", number),
                **more,
            )
        except (LookupError, ValueError, TypeError, AttributeError):
            raise ValueError(
                f"{INFO_FILE} has the {template} {self.info.get(template)!r}, which cannot be "
                "filled in for an episode. Fix it there"
            ) from None
        if Path(text).is_absolute() or ".." in Path(text).parts:  # Links are followed.
            raise ValueError(f"the {template} of {INFO_FILE} leads outside its folder, to {text}")
        return self.root / text


def read_metadata(root: Path) -> Metadata:
    """Reads the data set's metadata. Raises ValueError with the file and the cause."""
    with naming(root, root / INFO_FILE):
        info = json.loads(_text(root / INFO_FILE))
        version, fps, _ = info["codebase_version"], float(info["fps"]), info["data_path"]
        for feature in info["features"].values():
            feature["dtype"] = str(feature["dtype"])
    if version not in _VERSIONS:
        raise ValueError(
            f"{INFO_FILE} is of format {version}, and only {', '.join(_VERSIONS)} are read. "
            "LeRobot has scripts that convert it"
        )
    if not 0 < fps < 1e4:
        raise ValueError(f"the fps of {INFO_FILE} is {fps}. Fix it there")
    tables = sorted(root.glob("meta/episodes/*/[!.]*.parquet"))
    lines = [file for file in [root / "meta/episodes.jsonl"] if file.exists()]
    files = (tables or lines) if version == "v3.0" else (lines or tables)
    listed: dict[int, dict[str, Any]] = {}
    for file in files:
        with naming(root, file):
            rows = [(int(r["episode_index"]), int(r["length"]), r) for r in _rows(file)]
        for number, length, row in rows:
            if listed.setdefault(number, row := row | {"length": length}) != row:
                name = file.relative_to(root)
                raise ValueError(f"{name} lists episode {number} a second time. Remove one")
    if sum(row["length"] for row in listed.values()) > MAX_STEPS:
        raise ValueError(f"it is over the limit of {MAX_STEPS:,} steps")
    is_jsonl = files == lines if files else version != "v3.0"
    return Metadata(root, info, "meta/episodes" + ".jsonl" * is_jsonl, listed)


def _rows(file: Path) -> list[dict[str, Any]]:
    if file.suffix == ".jsonl":
        return [json.loads(line) for line in _text(file).split("\n") if line.strip()]
    columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
    return pq.ParquetFile(file).read(columns, use_threads=False).to_pylist()


def _text(file: Path) -> str:
    if file.stat().st_size > _MAX_JSON_BYTES:
        raise ValueError(f"it is over the limit of {_MAX_JSON_BYTES // 2**20} MiB")
    return file.read_text("utf-8-sig")


def _flat(names: Any) -> list[str]:
    if isinstance(names, dict) and all(isinstance(index, int) for index in names.values()):
        return sorted(names, key=names.__getitem__)
    if isinstance(names, dict | list):
        inner = names.values() if isinstance(names, dict) else names
        return [name for each in inner for name in _flat(each)]
    return [str(names)]
