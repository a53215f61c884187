"""Runs `robot-rl demo` at its defaults: its result, and the time and memory of all its processes.

python benchmarks/demo.py --seeds 4 5 6

Each run starts with no compiled code, as a new user's does. To measure another commit, put its
source on PYTHONPATH.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

import psutil

_SAMPLE_EVERY_S = 0.2


def resident_bytes(root: psutil.Process) -> int:
    """Shared pages count once for each process, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            total += process.memory_info().rss
    return total


def children_cpu_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(seed: int, directory: str) -> dict:
    command = [sys.executable, "-P", "-m", "robot_rl", "demo", f"seed={seed}", "--json"]
    started_s, earlier_cpu_s, peak_bytes = time.monotonic(), children_cpu_s(), 0
    uncompiled = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{directory}/compiled"}
    with psutil.Popen(command, cwd=directory, env=uncompiled, stdout=subprocess.PIPE) as demo:
        while demo.poll() is None:
            peak_bytes = max(peak_bytes, resident_bytes(demo))
            time.sleep(_SAMPLE_EVERY_S)
        if demo.returncode:
            raise SystemExit(f"the demo failed with seed {seed}")
        return {
            "seed": seed,
            "wall_minutes": round((time.monotonic() - started_s) / 60, 2),
            "cpu_minutes": round((children_cpu_s() - earlier_cpu_s) / 60, 2),
            "peak_memory_gb": round(peak_bytes / 1e9, 2),
            "eval": json.load(demo.stdout),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as directory:
            print(json.dumps(measure(seed, directory)), flush=True)


if __name__ == "__main__":
    main()
