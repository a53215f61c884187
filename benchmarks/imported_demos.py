"""Learns from a run's demonstrations after a trip through HIL-SERL's pickles, and evaluates.

python benchmarks/imported_demos.py RUN NEW_FOLDER

They stop at the first frame of success, and have the old frame bug and another action scale. The
near misses go into a file of the classifier's failures.
"""

import argparse
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from external import as_hil_serl, dump
from robot_rl.data.episode_store import EpisodeStore

_MAPPING = (
    "imported.cameras={wrist_front:wrist_1,wrist_back:wrist_2}",
    "imported.action_scale=[0.5,0.5,0.5,0.6,0.6,0.6]",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    store, files = EpisodeStore(options.run / "episodes"), {"demos": [], "failure_images": []}
    for episode in (store.load(e.id) for e in store.summaries() if e.kind == "demo"):
        if is_success := episode.end == "success":
            episode = episode.until(int(store.load_labels(episode).argmax()))
        rows = as_hil_serl(episode, (2, 1 / 0.6), has_frame_bug=True)
        files["demos" if is_success else "failure_images"] += rows
    for name, rows in files.items():
        dump(options.folder / f"pickles/peg_{name}.pkl", rows)
    for words in (
        ("import", f"source={options.folder / 'pickles'}", "seed=1", *_MAPPING),
        ("classifier",),
        ("train", "robot_minutes=5"),
        ("eval",),
    ):
        line = [sys.executable, "-P", "-m", "robot_rl", *words, f"run={options.folder / 'run'}"]
        subprocess.run(line, check=True)


if __name__ == "__main__":
    main()
