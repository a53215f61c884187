"""Finds an OpenGL back end that works here. Call it before importing MuJoCo."""

import functools
import os
import platform
import subprocess
import sys

from robot_rl.core.errors import InputError

_CANDIDATES = ("cgl", "glfw") if sys.platform == "darwin" else ("egl", "osmesa", "glfw")
_FOUND_VARIABLE = "ROBOT_RL_FOUND_GL"  # Spares child processes on the same host another probe.
_PROBE = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50).free()
context.free()
"""


@functools.cache
def choose_gl_backend() -> str:
    """The user's MUJOCO_GL if it is set, or else the first back end that can render."""
    # Mesa's software renderer is faster without threads on images this small.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    if chosen and chosen not in _CANDIDATES:
        raise InputError(
            f"MUJOCO_GL={chosen} is not an OpenGL back end. Unset it, or use one of "
            f"{', '.join(_CANDIDATES)}."
        )
    host, _, found = os.environ.get(_FOUND_VARIABLE, "").rpartition(":")
    if not chosen and host == platform.node() and found in _CANDIDATES:
        return found
    candidates = (chosen,) if chosen else _CANDIDATES
    for backend in candidates:
        if _renders(backend):
            os.environ[_FOUND_VARIABLE] = f"{platform.node()}:{backend}"
            return backend
    raise InputError(
        f"no OpenGL library can render the simulator's cameras (tried {', '.join(candidates)}). "
        + ("Unset MUJOCO_GL to try the others, or install one. " if chosen else "Install one. ")
        + "On Debian or Ubuntu: apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri"
    )


def _renders(backend: str) -> bool:
    # In a process of its own: a failed attempt can crash, and PyOpenGL binds only once.
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env={**os.environ, "MUJOCO_GL": backend},
            capture_output=True,
            timeout=120,
            start_new_session=True,  # Else Ctrl-C would end it and look like a missing library.
        )
    except subprocess.TimeoutExpired:
        return False
    return probe.returncode == 0
