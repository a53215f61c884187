"""Environment variables for the numerical libraries. Set them before those are imported."""

import contextlib
import os
import platform
import warnings
import zlib
from pathlib import Path

_DEFAULTS = {
    # One thread a process: the networks are small, and actor and learner must not fight for cores.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "PJRT_NPROC": "1",
    # On a GPU: leave memory for PyTorch and others, and compute as the actor's CPU does.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
}


def set_up_libraries() -> None:
    """Sets each variable that the user has not set."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    with contextlib.suppress(OSError, RuntimeError):  # With no home, JAX compiles each time.
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(_compiled_code_folder())
    # An entry that a kill or a full disk has cut short only costs its compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _compiled_code_folder() -> Path:
    """JAX's cache folder: one for each kind of processor, since a cluster's machines share a home.

    It is never inside a run, because runs are shared and the cache holds executable code.
    """
    processor = platform.machine()
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        processor += next((line for line in lines if line.startswith(("flags", "Features"))), "")
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = home / "robot-rl" / f"jax-{zlib.crc32(processor.encode()):08x}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
