"""Has LeRobot's own reader open an export, and compares each row with the run's episodes.

lerobot/bin/python benchmarks/peers/lerobot_opens.py RUN DATA_SET
"""

import sys
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset


def main() -> None:
    run, root = map(Path, sys.argv[1:])
    data = LeRobotDataset("local/export", root=root, delta_timestamps={"action": [0, 0.1]})
    rows = iter(data)
    for file in sorted(run.glob("episodes/*.npz"))[: data.num_episodes]:
        episode = dict(np.load(file))
        state = np.hstack([episode[name] for name in episode if name.startswith("state/")])
        for step, action in enumerate(episode["actions"]):
            row = next(rows)
            assert np.array_equal(row["action"][0], action) and row["frame_index"] == step
            assert np.array_equal(row["observation.state"], state[step])
            assert row["next.reward"] == episode["rewards"][step]
            for key in data.meta.camera_keys:
                pixels = (row[key].permute(1, 2, 0) * 255).round()
                assert np.array_equal(pixels, episode[f"images/{key.rpartition('.')[2]}"][step])
    print(f"{data.num_episodes} episodes and {len(data)} rows agree. Task: {row['task']}")


if __name__ == "__main__":
    main()
