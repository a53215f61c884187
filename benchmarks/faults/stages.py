"""Three ways to run, each with the faults that can befall it."""

import contextlib
import os
import random
import shutil
import signal
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from parts import (
    Command,
    OtherMachine,
    WallClock,
    Witness,
    filled,
    mount_small_disk,
    send,
    wait_for,
)

from robot_rl.data.checkpoint_files import checkpoint_files
from robot_rl.data.episode_store import episode_files
from robot_rl.transport.keys import make_keys

FOR_EVER = "robot_minutes=10000"
Faults = dict[str, Callable[[], None]]


class Stage:
    commands: dict[str, Command]  # Those that end with the budget.

    def __init__(self, folder: Path, run: Path, robot: Path, rng: random.Random) -> None:
        self.folder, self.run, self.robot, self._rng = folder, run, robot, rng
        self.witness, self._clock = Witness(robot), WallClock(folder / "clock")
        self.truncated: set[str] = set()  # Episodes.
        self.stops_s: list[float] = []
        self.orphans_s: list[float] = []
        self.kills_within_a_write = 0

    def faults(self) -> Faults:
        faults: Faults = {"wall clock jumps": self._jump}
        for half in ("actor", "learner"):
            faults[f"{half} killed"] = partial(self._kill, half)
            faults[f"{half} frozen"] = partial(self._freeze, half)
        for half, place in (
            ("actor", "outbox"),
            ("learner", "episodes"),
            ("learner", "checkpoints"),
        ):
            faults[f"{half} killed saving {place}"] = partial(self._kill_in_save, half, place)
        for what in ("episode", "checkpoint", "cache", "classifier", "outbox"):
            faults[f"{what} truncated"] = partial(self._truncate, what)
        return faults

    def await_progress(self) -> None:
        """Until an episode that is yet to be finished has been stored."""
        self.witness.look()
        before = set(self.witness.sha256)

        def is_stored() -> bool:
            for command in self.commands.values():
                command.require_running()
            return bool((set(self.witness.sha256) - before) & self.episodes().keys())

        wait_for("a new episode", is_stored)

    def episodes(self) -> dict[str, Path]:
        return episode_files(self.run / "episodes")

    def close(self) -> None:
        for command in self.commands.values():
            if command.process.poll() is None:
                command.process.kill()

    def _command(self, *words: str, prefix: list[str] | None = None) -> Command:
        log = self.folder / f"{words[0]}.log"
        return Command(log, list(words), prefix or [], self._clock.environment)

    def _process(self, name: str) -> psutil.Process:
        if command := self.commands.get(name):
            command.require_running()
            return command.process
        return wait_for(name, lambda: self.commands["launcher"].descendant(name))

    def _kill(self, name: str, process: psutil.Process | None = None) -> None:
        if command := self.commands.get(name):
            self.orphans_s.append(command.end(signal.SIGKILL))
            command.start(FOR_EVER)
        else:  # Its parent starts it again.
            send(process := process or self._process(name), signal.SIGKILL)
            wait_for(f"the end of the {name}", lambda: not process.is_running())

    def _freeze(self, name: str) -> None:
        send(process := self._process(name), signal.SIGSTOP)
        time.sleep(self._rng.uniform(0.2, 6))
        send(process, signal.SIGCONT)

    def _stop(self, name: str) -> None:
        number = self._rng.choice([signal.SIGINT, signal.SIGTERM])
        self.stops_s.append(self.commands[name].end(number))
        self.commands[name].start(FOR_EVER)

    def _jump(self) -> None:
        self._clock.jump(self._rng.choice([-1, 1]) * self._rng.choice([60, 3600, 86400, 31536000]))

    def _kill_in_save(self, half: str, place: str) -> None:
        folder = (self.robot if half == "actor" else self.run) / place
        process, deadline_s = self._process(half), time.monotonic() + 45

        def is_writing() -> bool:
            return any(folder.glob(f".*.{process.pid}.partial"))

        wait_for("a save", lambda: is_writing() or time.monotonic() > deadline_s, 0.0005)
        send(process, signal.SIGKILL)
        time.sleep(0.1)
        self.kills_within_a_write += is_writing()
        self._kill(half, process)

    def _truncate(self, what: str) -> None:
        """As a power cut might: the process dies, and a file is left short."""
        if what == "outbox":
            self.await_progress()
        send(learner := self._process("learner"), signal.SIGSTOP)
        victims = {"learner": learner}
        if what == "outbox":
            outbox = self.robot / "outbox"
            deadline_s = time.monotonic() + 20  # A fast actor may be waiting for weights.
            wait_for("an episode", lambda: episode_files(outbox) or time.monotonic() > deadline_s)
            send(victims.setdefault("actor", self._process("actor")), signal.SIGSTOP)
        self.witness.look()
        if files := self._files(what):
            file = self._rng.choice(files)
            os.truncate(file, self._rng.randrange(file.stat().st_size or 1))
            self.truncated.add(file.stem.partition("-")[2])
        for name, process in victims.items():
            self._kill(name, process)

    def _files(self, what: str) -> list[Path]:
        if what == "episode":  # Some are too old for the actor to have a copy.
            return [p for name, p in self.episodes().items() if name in self.witness.sha256][-25:]
        return {
            "checkpoint": checkpoint_files(self.run / "checkpoints")[-1:],
            "cache": sorted(self.run.glob("cache/*/*.npy")),
            "classifier": [self.run / "classifier" / "model.safetensors"],
            "outbox": [*episode_files(self.robot / "outbox").values()],
        }[what]


class Train(Stage):
    """`train` at full speed, on the ordinary disk."""

    def __init__(self, folder: Path, recording: Path, rng: random.Random, *keys: str) -> None:
        run = shutil.copytree(recording, folder / "run")
        super().__init__(folder, run, run, rng)
        words = "train", f"run={run}", "link.restarts=1000", *keys
        self.commands = {"launcher": self._command(*words)}

    def faults(self) -> Faults:
        return super().faults() | {
            "launcher killed": partial(self._kill, "launcher"),
            "launcher killed over a frozen half": self._orphan_a_frozen_half,
            "launcher frozen": partial(self._freeze, "launcher"),
            "launcher stopped": partial(self._stop, "launcher"),
        }

    def _orphan_a_frozen_half(self) -> None:
        self.await_progress()
        send(self._process(self._rng.choice(["actor", "learner"])), signal.SIGSTOP)
        self._kill("launcher")


class Apart(Stage):
    """Learner and actor in real time, with keys, each on a small disk and a network of its own."""

    def __init__(self, folder: Path, recording: Path, rng: random.Random) -> None:
        self._disks = {name: folder / f"{name}-disk" for name in ("learner", "actor")}
        for disk in self._disks.values():
            mount_small_disk(disk)
        run, robot = (self._disks[name] / "run" for name in ("learner", "actor"))
        super().__init__(folder, shutil.copytree(recording, run), robot, rng)
        self._other = OtherMachine()
        make_keys(folder / "keys", "robot")
        link = f"link.address=tcp://{OtherMachine.HERE}:5555", f"link.keys={folder / 'keys'}"
        own = "--config", str(recording / "config.yaml"), "pace=realtime"
        self.commands = {
            "learner": self._command("learner", f"run={run}", *link),
            "actor": self._command("actor", f"run={robot}", *link, *own, prefix=self._other.prefix),
        }

    def faults(self) -> Faults:
        faults = super().faults() | {"link cut": self._cut, "link slow": self._slow}
        for half in ("actor", "learner"):
            faults[f"{half} stopped"] = partial(self._stop, half)
            faults[f"{half}'s disk full"] = partial(self._fill, half)
        return faults

    def _cut(self) -> None:
        self.await_progress()
        with self._other.throttled("8kbit", burst_bytes=10):
            time.sleep(self._rng.uniform(1, 25))

    def _slow(self) -> None:
        self.await_progress()
        with self._other.throttled(self._rng.choice(["32kbit", "128kbit", "512kbit"])):
            time.sleep(self._rng.uniform(3, 15))

    def _fill(self, half: str) -> None:
        self.await_progress()
        time.sleep(self._rng.uniform(0, 4))
        with filled(self._disks[half], self._rng.choice([0, 0, 50_000_000])):
            time.sleep(self._rng.uniform(5, 12))


class Cell(Train):
    """`train` with the twin on ROS 2, behind a bridge, and with cameras in their own processes."""

    def __init__(self, folder: Path, recording: Path, rng: random.Random) -> None:
        # Patient, so that a busy machine adds no faults of its own.
        keys = ["rig=ros2_twin", "rig.ros.network.localhost_only=true", "rig.bridge.wait_s=300"]
        keys += [
            "rig.bridge.watchdog_s=10",
            "rig.bridge.stale_s=1.5",
            "rig.bridge.call_timeout_s=20",
        ]
        keys += [f"rig.cameras.{name}.stale_s=2" for name in ("wrist_front", "wrist_back")]
        super().__init__(folder, recording, rng, *keys)
        self._cell = [Command(folder / f"{n}.log", [n, *keys], [], {}) for n in ("twin", "bridge")]
        for command in self._cell:
            command.start()

    def faults(self) -> Faults:
        camera = "robot_rl.devices.camera_child"
        return {
            "camera killed": partial(self._when_running, self._kill, camera),
            "camera frozen": partial(self._when_running, self._freeze, camera),
            "actor killed": partial(self._kill, "actor"),
            "launcher stopped": partial(self._stop, "launcher"),
            "launcher killed": partial(self._kill, "launcher"),
        }

    def close(self) -> None:
        super().close()
        for command in self._cell:
            with contextlib.suppress(psutil.NoSuchProcess):
                command.end(signal.SIGTERM)

    def _when_running(self, fault: Callable[[str], None], name: str) -> None:
        self.await_progress()
        time.sleep(self._rng.uniform(0, 6))
        fault(name)
