"""Feeds mangled messages and episodes to the learner's decoders, under a memory and a time cap.

python benchmarks/fuzz.py --cases 20000 --seed 1

Each must be read or refused. Any other error, or a cap that is hit, ends it with a traceback.
"""

import argparse
import contextlib
import dataclasses
import io
import json
import random
import resource
import signal
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import msgpack
import numpy as np
import psutil

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data.episode_file import decode_episode, encode_episode
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.ingest import EpisodeIngest
from robot_rl.settings.compatibility import specs
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.transport import arm_messages, messages
from robot_rl.transport.wire import MalformedMessage, decode, encode

_MORE_MEMORY_BYTES, _CASE_CPU_S = 2**29, 2.0
_ODD_VALUES = (None, True, -1, 2**63, 1e300, "", "../x", "\ud800", [], [[]], {}, {"a": 1})


def sound_episode(task: TaskSettings, steps: int = 3) -> Episode:
    frames, size = steps + 1, task.image_size_px
    return Episode(
        id="feedbeef",
        kind="online",
        task=task.name,
        period_s=task.period_s,
        end="timeout",
        images={name: np.zeros((frames, size, size, 3), np.uint8) for name in task.cameras},
        image_times_s={name: np.zeros(frames) for name in task.cameras},
        state={name: np.zeros((frames, n), "f4") for name, n in task.state_sizes.items()},
        tool_poses=np.tile([0.5, 0, 0.1, 1, 0, 0, 0], (frames, 1)),
        proposals=np.zeros((steps, 6), "f4"),
        actions=np.zeros((steps, 6), "f4"),
        sources=np.array(["policy"] * steps),
        weights_versions=np.zeros(steps, int),
        rewards=np.zeros(steps, "f4"),
        success_probabilities=np.zeros(steps, "f4"),
    )


def mangled(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, span = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 4, 64, len(content)])
        new = rng.choice([b"", b"\xff" * 4, b"9" * 12, b"\xdd\x7f\xff\xff\xff", rng.randbytes(1)])
        content = content[:at] + new + content[at + span :]
    return content


def npy(array: np.ndarray) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def repacked(content: bytes, rng: random.Random) -> bytes:
    """Changes one member and corrects the checksums, so that the damage reaches later checks."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice([*members, *["facts.npy"] * 8])
    array = np.load(io.BytesIO(members[name]))
    if name == "facts.npy":
        metadata = json.loads(str(array))
        members[name] = npy(
            np.array(json.dumps(metadata | {rng.choice([*metadata]): rng.choice(_ODD_VALUES)}))
        )
    elif rng.random() < 0.5:
        members[name] = mangled(members[name][:128], rng) + members[name][128:]
    else:
        shape = rng.choice([(), (0,), array.shape, array.shape[:1], (*array.shape, 2)])
        dtype = rng.choice(["f8", "f2", "i8", "U3", "S3", "?", "c8", "O"])
        members[name] = npy(np.full(shape, rng.choice([0, 1, 2**40])).astype(dtype))
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    with contextlib.suppress(Exception):  # What cannot be read is sent as it is.
        return encode_episode(decode_episode(result.getvalue()))
    return result.getvalue()


def bombs() -> list[bytes]:
    """Small archives that would unpack to gigabytes: one admits it, and one does not."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z:  # noqa: SIM117
        with z.open("facts.npy", "w") as member:
            for _ in range(65):
                member.write(bytes(2**24))
    size = (65 * 2**24).to_bytes(4, "little")
    return [content.getvalue(), content.getvalue().replace(size, (100).to_bytes(4, "little"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="for each decoder")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    settings = compose({"task.image_size_px": "32"})
    rng, task = random.Random(options.seed), settings.task
    state_dict, episode = StateDict({"w": np.ones((2, 3), "f4")}, {"n": 1}), sound_episode(task)
    said = [
        messages.Register(specs(task, "0"), "robot", "1", ["feedbeef"]),
        messages.Upload("feedbeef", b"episode", np.ones(4, "f2"), {"success_frames": [1]}),
        messages.Weights(state_dict, 1, 1),
        arm_messages.ArmCommand("command", np.ones(7)),
    ]
    outcomes: Counter = Counter()
    first_messages = [b"\x91" * 10**6, msgpack.packb([[[]] * 1000] * 10_000)]
    first_episodes = bombs()
    limit = psutil.Process().memory_info().vms + _MORE_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as folder:
        ingest = EpisodeIngest(RunDirectory(Path(folder)), settings)
        for case in range(options.cases):
            name = f"{case:08x}"
            content = encode_episode(dataclasses.replace(episode, id=name))
            content = (
                first_episodes.pop()
                if first_episodes
                else rng.choice([mangled, repacked])(content, rng)
            )
            wire = (
                first_messages.pop() if first_messages else mangled(encode(rng.choice(said)), rng)
            )
            signal.setitimer(signal.ITIMER_PROF, _CASE_CPU_S)  # Its signal kills.
            try:
                decode(wire, messages.Message | arm_messages.ArmRequest)
                outcomes["messages_read"] += 1
            except MalformedMessage:
                outcomes["messages_refused"] += 1
            try:
                ingest.store_upload(messages.Upload(name, content))
                outcomes["episodes_read"] += 1
            except InputError:
                outcomes["episodes_refused"] += 1
            signal.setitimer(signal.ITIMER_PROF, 0)
        if (
            len(EpisodeIngest(RunDirectory(Path(folder)), settings).summaries())
            != outcomes["episodes_read"]
        ):
            raise SystemExit("An episode was stored that cannot be read back.")
    print(json.dumps({"seed": options.seed} | dict(sorted(outcomes.items()))))


if __name__ == "__main__":
    main()
