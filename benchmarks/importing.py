"""Time and peak memory of importing LeRobot data sets of growing size. A JSON line each.

python benchmarks/importing.py RUN --steps 12500 50000

The sets are RUN's episodes over and over: with images as `export` writes them, and with one video
for each camera, as LeRobot records.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.foreign.lerobot_writer import LeRobotWriter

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
            options, side_px = {"g": "2", "preset": "ultrafast"}, frames.shape[1]
            stream = file.add_stream("h264", info["fps"], options, width=side_px, height=side_px)
            for frame in (frame for each in episodes for frame in each.images[camera][:-1]):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            file.mux(stream.encode())
    info_file.write_text(json.dumps(info))
    pq.write_table(pa.Table.from_pylist(rows), list_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, nargs="+", default=[12_500, 50_000])
    options = parser.parse_args()
    store = EpisodeStore(options.run / "episodes")
    episodes = [store.load(name) for name in list(store.paths)[:20]]
    for as_video, wanted in itertools.product((False, True), options.steps):
        with tempfile.TemporaryDirectory() as folder:
            steps = write_set(Path(folder, "set"), episodes, wanted, as_video)
            words = [sys.executable, "-c", _MEASURE, "import", "source=set", "run=run", "--json"]
            started_s = time.monotonic()
            *summary, peak_kb = subprocess.check_output(words, cwd=folder, text=True).splitlines()
            wall_s = time.monotonic() - started_s
        assert json.loads("".join(summary))["steps"] == steps
        figures = {"wall_s": round(wall_s, 1), "peak_mb": int(peak_kb) // 1000}
        print(json.dumps({"video": as_video, "steps": steps} | figures), flush=True)


if __name__ == "__main__":
    main()
