"""Files as SERL, HIL-SERL and LeRobot write them."""

import json
import pickle  # noqa: TID251
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

SAMPLES = Path(__file__).parents[2] / "shared" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs recordings from other tools")


def dump(path, rows, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(rows, protocol))
    return path


def transitions(steps, first=0, reward=1, done=True, size=19, action_size=6, **last_info):
    """With k for the frame: state[i] = k + i / 100, and the camera's red is k."""

    def observation(k):
        frame = np.full((1, 32, 32, 3), (k, 50, 200), np.uint8)
        return {"state": (k + np.arange(size)[None] / 100).astype("f4"), "wrist_1": frame}

    rows = [
        {
            "observations": observation(k),
            "next_observations": observation(k + 1),
            "actions": np.full(action_size, k / 10),
            "rewards": 0,
            "masks": 1.0,
            "dones": False,
        }
        for k in range(first, first + steps)
    ]
    rows[-1] |= {"rewards": reward, "dones": done, "masks": 1.0 - done}
    rows[-1] |= {"infos": last_info} if last_info else {}
    return rows


def as_hil_serl(episode, step_scale=(1, 1), has_frame_bug=False):
    """One of ours, through HIL-SERL's own 6x6 transform, under the names of its RAM task."""
    poses, state = episode.tool_poses, episode.state

    def to_base(frame, leaks):
        (x, y, z), turn = poses[frame, :3], Rotation.from_quat(poses[frame, 3:]).as_matrix()
        skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return np.block([[turn, np.zeros((3, 3))], [leaks * skew @ turn, turn]])

    def recorded(frame, along_tool):
        return np.linalg.inv(to_base(frame, has_frame_bug)) @ to_base(frame, False) @ along_tool

    twists = np.hstack([state["velocity_m_s"], state["angular_velocity_rad_s"]])

    def observation(k):
        euler = Rotation.from_rotvec(state["rotation_rad"][k]).as_euler("xyz")
        felt = [state["force_n"][k], state["position_m"][k], euler, state["torque_nm"][k]]
        cameras = {f"wrist_{i}": f[k][None] for i, f in enumerate(episode.images.values(), 1)}
        return {
            "state": np.hstack([0.3, *felt, recorded(k, twists[k])])[None].astype("f4")
        } | cameras

    rows = []
    for k, action in enumerate(episode.actions):
        action, is_last = recorded(k, action * np.repeat(step_scale, 3)), k == episode.steps - 1
        after = {"tcp_pose": poses[k + 1], "tcp_vel": to_base(k + 1, False) @ twists[k + 1]}
        is_paid = is_last and episode.end == "success"
        rows.append(
            {
                "observations": observation(k),
                "next_observations": observation(k + 1),
                "actions": action,
                "rewards": int(is_paid),
                "masks": 1.0 - is_last,
                "dones": is_last,
                "infos": {
                    "succeed": is_paid,
                    "intervene_action": action,
                    "original_state_obs": after,
                },
            }
        )
    return rows


def colour(row):
    return (20 * row % 250, 60, 200)


def lerobot_set(root, lengths=(5, 5), version="v3.0", video=False, paid=(0, 1), names=None, px=32):
    """With g for the row: state = g + (0, .5), action = -g, and the camera has `colour(g)`.

    `paid` lists the episodes that end in a reward. With None there are no such columns.
    """
    key, is_new = "observation.images.front", version == "v3.0"
    features = {
        key: {"dtype": "video" if video else "image", "shape": [3, px, px], "names": None},
        "observation.state": {"dtype": "float32", "shape": [2], "names": names},
        "action": {"dtype": "float32", "shape": [1], "names": None},
    }
    if paid is not None:
        features |= {"next.reward": {"dtype": "float32"}, "next.done": {"dtype": "bool"}}
    part = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    paths = f"data/{part}.parquet", f"videos/{{video_key}}/{part}.mp4"
    if not is_new:
        chunk, name = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
        paths = f"data/{chunk}/{name}.parquet", f"videos/{chunk}/{{video_key}}/{name}.mp4"
    info = {"codebase_version": version, "fps": 10, "features": features}
    info |= {"total_episodes": len(lengths), "data_path": paths[0], "video_path": paths[1]}
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    starts, numbers = np.cumsum([0, *lengths]), range(len(lengths))
    for group in [numbers] if is_new else [[number] for number in numbers]:
        where = {"chunk_index": 0, "file_index": 0, "episode_chunk": 0, "episode_index": group[0]}
        files = [root / path.format(video_key=key, **where) for path in paths]
        rows = np.arange(starts[group[0]], starts[group[-1] + 1])
        owners = np.searchsorted(starts, rows, side="right") - 1
        table = {
            "episode_index": owners,
            "observation.state": pa.array([[g, g + 0.5] for g in rows], pa.list_(pa.float32())),
            "action": -rows.astype("f4"),
        }
        if paid is not None:
            table["next.done"] = np.isin(rows + 1, starts)
            table["next.reward"] = (table["next.done"] & np.isin(owners, paid)).astype("f4")
        frames = (np.full((px, px, 3), colour(g), np.uint8) for g in rows)
        if video:
            _write_video(files[1], frames, px)
        else:
            pngs = (cv2.imencode(".png", frame[..., ::-1])[1].tobytes() for frame in frames)
            table[key] = [{"bytes": png, "path": None} for png in pngs]
        files[0].parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), files[0])
    listed = [{"episode_index": n, "tasks": ["Steck's ein"], "length": lengths[n]} for n in numbers]
    if not is_new:
        (root / "meta/episodes.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in listed))
        return root
    for number, row in enumerate(listed):
        row |= {f"{p}/{n}_index": 0 for p in ("data", f"videos/{key}") for n in ("chunk", "file")}
        row[f"videos/{key}/from_timestamp"] = starts[number] / 10
    pq.write_table(pa.Table.from_pylist(listed), root / "meta/episodes/chunk-000/file-000.parquet")
    return root


def _write_video(path, frames, px):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"g": "2", "crf": "5", "preset": "ultrafast"}
        stream = container.add_stream("h264", 10, options, width=px, height=px)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
