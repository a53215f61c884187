"""What the learner costs once a run is long. Prints a JSON line for each length.

python benchmarks/long_run.py runs/peg --steps 5000 30000

The long runs are made up: the demonstrations, copied under new ids as online ones. The real learner
then works through one whole cycle, from a refit of its head to the end of the next.
"""

import argparse
import dataclasses
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import psutil
from learning import robot_rl

from robot_rl.data.checkpoints import load_latest_checkpoints, save_checkpoints
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.metrics import online_steps
from robot_rl.data.run_directory import RunDirectory

_CYCLE = 0.15  # The fraction by which replay grows from one refit to the next.
_UPDATES_PER_STEP = 1


def grow(run: RunDirectory, steps: float) -> int:
    """Adds online steps up to that count. The operator drove a fifth of each episode."""
    store, cache = EpisodeStore(run.episodes_dir), next(run.cache_dir.iterdir())
    summaries = store.summaries()
    demos = [store.load(e.id) for e in summaries if (e.kind, e.end) == ("demo", "success")]
    done = online_steps(summaries)
    for demo in itertools.cycle(demos):
        if done >= steps:
            break
        sources = np.where(np.arange(demo.steps) < 0.8 * demo.steps, "policy", "script")
        copy = dataclasses.replace(demo, id=uuid.uuid4().hex[:16], kind="online", sources=sources)
        store.add(copy.id, encode_episode(copy))
        shutil.copy(cache / f"{demo.id}-0.npy", cache / f"{copy.id}-0.npy")
        done += copy.steps
    return done


def count_as_learned(run: RunDirectory, **changes: int) -> None:
    store, old = EpisodeStore(run.episodes_dir), load_latest_checkpoints(run.checkpoints_dir)
    steps = online_steps(store.summaries())
    done = {
        "learned_steps": steps,
        "updates": old["forward"].updates + _UPDATES_PER_STEP * steps,
        "episodes": [*store.paths],
    }
    new = dataclasses.replace(old["forward"], **done, **changes)
    save_checkpoints(run.checkpoints_dir, {"forward": new})


def start_learner(run: RunDirectory) -> tuple[psutil.Popen, float]:
    """And the seconds until it was ready to publish."""
    started_s = time.monotonic()
    command = [sys.executable, "-P", "-m", "robot_rl", "learner", f"run={run.path}", "steps=0"]
    learner = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    next(line for line in learner.stderr if line.startswith("Resuming"))
    return learner, time.monotonic() - started_s


def measure(run: RunDirectory, steps: int) -> dict:
    first = grow(run, steps / (1 + _CYCLE))
    count_as_learned(run, head_fitted_at_steps=0)  # So a refit comes first, and compiles.
    first = grow(run, first + 1)
    last = grow(run, first * (1 + _CYCLE))
    learner, resume_s = start_learner(run)
    log, seen, samples = run.learner_log_file, {}, []
    while learner.poll() is None:
        for line in log.read_text().splitlines()[-3:] if log.exists() else ():
            seen.setdefault(json.loads(line)["learned_steps"], time.monotonic())
        if seen and last not in seen:
            samples.append((learner.num_fds(), learner.num_threads()))
        status = Path(f"/proc/{learner.pid}/status").read_text()
        if "VmHWM" in status:
            peak_kb = int(status.split("VmHWM:")[1].split()[0])
        time.sleep(0.05)
    if (
        learner.returncode
        or load_latest_checkpoints(run.checkpoints_dir)["forward"].head_fitted_at_steps != last
    ):
        raise SystemExit(f"The cycle did not end with a refit. {learner.stderr.read()}")
    quarter = len(samples) // 4
    early, late = (np.median(part, axis=0) for part in (samples[:quarter], samples[-quarter:]))
    return {
        "steps": last,
        "update_ms": round(
            (seen[last] - seen[first]) * 1e3 / (last - first) / _UPDATES_PER_STEP, 2
        ),
        "peak_memory_gb": round(peak_kb / 1e6, 2),
        "resume_s": round(resume_s, 1),
        "descriptors": [int(early[0]), int(late[0])],
        "threads": [int(early[1]), int(late[1])],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="with a classifier; it is left as it is")
    parser.add_argument("--steps", type=int, nargs="+", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        start = shutil.copytree(options.run, Path(folder, "start"))
        robot_rl("learner", f"run={start}", "steps=0")
        for steps in options.steps:
            path = shutil.copytree(start, Path(folder, str(steps)))
            print(json.dumps(measure(RunDirectory(path), steps)), flush=True)


if __name__ == "__main__":
    main()
