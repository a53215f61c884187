"""What the campaign is made of: commands to hurt, a witness, and private networks and disks."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from robot_rl.data.episode_store import episode_files

COMMAND = [sys.executable, "-P", "-m", "robot_rl"]
_DEADLINE_S = 600  # Only ends a hang.


class Broken(Exception):
    """A promise was not kept."""


def wait_for(what: str, condition: Callable[[], object], poll_s: float = 0.05) -> object:
    deadline_s = time.monotonic() + _DEADLINE_S
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise Broken(f"waited in vain for {what}")
        time.sleep(poll_s)
    return result


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def send(process: psutil.Process, number: signal.Signals) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process.send_signal(number)


class Command:
    def __init__(self, log: Path, words: list[str], prefix: list[str], environment: dict) -> None:
        self.log, self.words, self._prefix, self._environment = log, words, prefix, environment

    def start(self, *more: str) -> None:
        with self.log.open("a") as file:
            self.process = psutil.Popen(
                [*self._prefix, *COMMAND, *self.words, *more],
                env=os.environ | self._environment,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
            )

    def require_running(self) -> None:
        if (code := self.process.poll()) is not None:
            raise Broken(f"{self.words[0]} ended by itself with status {code}: see {self.log}")

    def descendant(self, word: str) -> psutil.Process | None:
        self.require_running()
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if word in child.cmdline() and not is_gone(child):
                    return child
        return None

    def end(self, number: signal.Signals) -> float:
        """Returns the seconds until it and all its descendants were gone."""
        family, started_s = [self.process, *self.process.children(recursive=True)], time.monotonic()
        self.process.send_signal(number)
        wait_for(f"the end of {self.words[0]}", lambda: all(map(is_gone, family)), 0.01)
        self.process.wait()
        return time.monotonic() - started_s


class Witness(threading.Thread):
    """Notes each episode that reaches the actor's disk, without asking the actor."""

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        self._folder, self._lock = folder, threading.Lock()
        self.sha256: dict[str, str] = {}
        self.start()

    def run(self) -> None:
        while self._folder.parent.exists():
            self.look()
            time.sleep(0.1)

    def look(self) -> None:
        with self._lock:
            for place in ("outbox", "sent"):
                for name, path in episode_files(self._folder / place).items():
                    if name not in self.sha256:
                        with contextlib.suppress(FileNotFoundError):
                            self.sha256[name] = sha256(path)


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def shell(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True)


class OtherMachine:
    """A network namespace, wired to ours."""

    HERE, THERE = "10.77.0.1", "10.77.0.2"

    def __init__(self) -> None:
        # `cat` holds the namespace open until our end of its pipe closes.
        self._holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        theirs, ours = Path(f"/proc/{self._holder.pid}/ns/net"), Path("/proc/self/ns/net")
        wait_for("a namespace", lambda: theirs.readlink() != ours.readlink())
        self.prefix = ["nsenter", f"--net={theirs}"]
        shell(*f"ip link add name here type veth peer name there netns {self._holder.pid}".split())
        self._ends = [([], "here", self.HERE), (self.prefix, "there", self.THERE)]
        for prefix, device, address in self._ends:
            shell(*prefix, "ip", "address", "add", f"{address}/24", "dev", device)
            shell(*prefix, "ip", "link", "set", device, "up")

    @contextlib.contextmanager
    def throttled(self, rate: str, burst_bytes: int = 8000) -> Iterator[None]:
        """Packets larger than the burst are dropped without a word, so a tiny one cuts the link."""
        bucket = f"root tbf rate {rate} burst {burst_bytes} latency 400ms".split()
        for prefix, device, _ in self._ends:
            shell(*prefix, "tc", "qdisc", "add", "dev", device, *bucket)
        yield
        for prefix, device, _ in self._ends:
            shell(*prefix, "tc", "qdisc", "del", "dev", device, "root")


def mount_small_disk(folder: Path) -> None:
    folder.mkdir()
    shell("mount", "-t", "tmpfs", "-o", "size=400m", "none", folder)


@contextlib.contextmanager
def filled(disk: Path, left_bytes: int) -> Iterator[None]:
    """Even the space that is freed meanwhile is taken."""
    filler, is_over = disk / "filler", threading.Event()

    def keep_full() -> None:
        with filler.open("wb") as file:
            while not is_over.wait(0.01):
                if (extra := shutil.disk_usage(disk).free - left_bytes) > 0:
                    with contextlib.suppress(OSError):
                        os.posix_fallocate(file.fileno(), filler.stat().st_size, extra)

    thread = threading.Thread(target=keep_full, daemon=True)
    thread.start()
    yield
    is_over.set()
    thread.join()
    filler.unlink()


class WallClock:
    """That of the commands alone, through libfaketime. The machine's is not touched."""

    def __init__(self, file: Path) -> None:
        libraries = sorted(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))
        if not libraries:
            sys.exit("The campaign needs libfaketime, as in: apt-get install libfaketime")
        self._file = file
        self.jump(0)
        # libfaketime 0.9.10 breaks the call behind time.sleep.
        (file.parent / "sitecustomize.py").write_text(
            "import select, time\ntime.sleep = lambda s: select.select([], [], [], s) and None\n"
        )
        self.environment = {
            "PYTHONPATH": os.pathsep.join(
                [str(file.parent), *os.environ.get("PYTHONPATH", "").split()]
            ),
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def jump(self, offset_s: int) -> None:
        (new := self._file.with_suffix(".new")).write_text(f"{offset_s:+d}\n")
        new.replace(self._file)
