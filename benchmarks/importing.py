"""Time and peak memory of importing data sets of growing size. A JSON line each.

python benchmarks/importing.py RUN --steps 12500 50000

The sets are RUN's episodes over and over, in these forms:
  images         LeRobot, with images as `export` writes them
  one_row_group  the same, with each parquet file as one row group
  video          LeRobot, with one video for each camera
  long_video     the same at 640x480, in episodes of 1,000 steps
  serl           one HIL-SERL pickle, dumped an episode at a time. It needs 0.2 MB of disk a step
  serl_one_list  one dump of all steps, with 32 px frames so that this script can hold them
"""

import argparse
import copy
import itertools
import json
import pickle  # noqa: TID251
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from external import as_hil_serl
from robot_rl.core.episode import Episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.lerobot.writer import LeRobotWriter

_FORMS = ("images", "one_row_group", "video", "long_video", "serl", "serl_one_list")
# A child's peak memory starts at its parent's, so a small process goes between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-P", "-m", "robot_rl", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_set(root: Path, episodes: list, steps: int, as_video: bool) -> int:
    writer, written = LeRobotWriter(root), []
    for episode in itertools.cycle(episodes):
        if writer.steps >= steps:
            break
        writer.add(episode.without_images() if as_video else episode, np.zeros(episode.steps + 1))
        written.append(episode)
    writer.finish()
    if as_video:
        add_videos(root, written)
    return writer.steps


def add_videos(root: Path, episodes: list) -> None:
    info_file, list_file = (
        root / "meta/info.json",
        root / "meta/episodes/chunk-000/file-000.parquet",
    )
    info, rows = json.loads(info_file.read_text()), pq.read_table(list_file).to_pylist()
    info["video_path"] = "{video_key}.mp4"
    for camera, frames in episodes[0].images.items():
        info["features"][key := f"observation.images.{camera}"] = {"dtype": "video"}
        for row in rows:
            row |= {f"videos/{key}/{name}_index": 0 for name in ("chunk", "file")}
            row[f"videos/{key}/from_timestamp"] = row["dataset_from_index"] / info["fps"]
        with av.open(str(root / f"{key}.mp4"), "w") as file:
            options, (height, width) = {"g": "2", "preset": "ultrafast"}, frames.shape[1:3]
            stream = file.add_stream("h264", info["fps"], options, width=width, height=height)
            for frame in (frame for each in episodes for frame in each.images[camera][:-1]):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            file.mux(stream.encode())
    info_file.write_text(json.dumps(info))
    pq.write_table(pa.Table.from_pylist(rows), list_file)


def write_pickle(path: Path, episodes: list, steps: int, as_one_list: bool) -> int:
    written, whole = 0, []
    transitions = [as_hil_serl(resized(e, 32, 32) if as_one_list else e) for e in episodes]
    with path.open("wb") as file:
        for rows in itertools.cycle(transitions):
            if written >= steps:
                break
            written += len(rows)
            if as_one_list:
                whole += copy.deepcopy(rows)
            else:
                pickle.dump(rows, file)
        pickle.dump(whole, file)
    return written


def resized(episode: Episode, width_px: int, height_px: int) -> Episode:
    images = {
        camera: np.stack([cv2.resize(frame, (width_px, height_px)) for frame in frames])
        for camera, frames in episode.images.items()
    }
    return replace(episode, images=images)


def write_source(form: str, path: Path, episodes: list, steps: int) -> int:
    if form.startswith("serl"):
        return write_pickle(path, episodes, steps, form == "serl_one_list")
    if form == "long_video":
        episodes = [resized(episodes[0], 640, 480).at(np.arange(1001) % episodes[0].steps)]
    steps = write_set(path, episodes, steps, form.endswith("video"))
    for file in path.glob("data/*/*.parquet") if form == "one_row_group" else ():
        pq.write_table(pq.read_table(file).combine_chunks(), file)
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, nargs="+", default=[12_500, 50_000])
    parser.add_argument("--forms", nargs="+", choices=_FORMS, default=_FORMS)
    options = parser.parse_args()
    store = EpisodeStore(options.run / "episodes")
    episodes = [store.load(name) for name in list(store.paths)[:20]]
    for form, wanted in itertools.product(options.forms, options.steps):
        with tempfile.TemporaryDirectory() as folder:
            steps = write_source(form, Path(folder, "set"), episodes, wanted)
            words = [sys.executable, "-c", _MEASURE, "import", "source=set", "run=run", "--json"]
            started_s = time.monotonic()
            *summary, peak_kb = subprocess.check_output(words, cwd=folder, text=True).splitlines()
            wall_s = time.monotonic() - started_s
        assert json.loads("".join(summary))["steps"] == steps
        figures = {"wall_s": round(wall_s, 1), "peak_mb": int(peak_kb) // 1000}
        print(json.dumps({"form": form, "steps": steps} | figures), flush=True)


if __name__ == "__main__":
    main()
