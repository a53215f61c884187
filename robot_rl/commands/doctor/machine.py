"""Checks of this computer."""

import platform
import shutil
import subprocess
import sys
from importlib import metadata

from packaging.requirements import Requirement

from robot_rl import __version__
from robot_rl.commands.doctor.finding import Finding, failure
from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.devices.spacemouse import SpaceMouse
from robot_rl.settings.schema.root import Settings

_PUSH_S = 5.0
_GPU_PROBES = (
    ("JAX", "import jax; jax.devices('gpu')", "run: pip install 'jax[cuda12]'"),
    ("PyTorch", "import torch; print(torch.cuda.get_device_name())", "install its CUDA build."),
)


def versions() -> Finding:
    missing, wrong = [], []
    for line in metadata.requires("robot-rl") or []:
        if (wanted := Requirement(line)).marker:  # It belongs to an extra.
            continue
        try:
            if not wanted.specifier.contains(found := metadata.version(wanted.name), True):
                wrong.append(f"{wanted.name} is {found}, not {wanted.specifier}")
        except metadata.PackageNotFoundError:
            missing.append(wanted.name)
    fix = "In the checkout, run: pip install -c constraints.txt ."
    if wrong:
        return Finding("versions", "fail", "; ".join(wrong), fix)
    if missing:
        detail = f"{', '.join(missing)} missing, which only the bridge can do without"
        return Finding("versions", "warn", detail, fix)
    return Finding("versions", "ok", f"robot-rl {__version__}, Python {platform.python_version()}")


def opengl(settings: Settings) -> Finding:
    if settings.rig.real:
        return Finding("OpenGL", "skip", "only the simulator renders")
    try:
        from robot_rl.envs.sim.gl import choose_gl_backend

        return Finding("OpenGL", "ok", f"renders through {choose_gl_backend()}")
    except InputError as error:
        return failure("OpenGL", error)
    except ImportError as error:
        return Finding("OpenGL", "fail", str(error), "The simulator needs the full install.")


def gpu() -> Finding:
    if not shutil.which("nvidia-smi"):
        return Finding("GPU", "ok", "none; the learner uses the CPU")
    # In a process of its own, so that doctor holds no GPU memory and survives a broken driver.
    for library, script, fix in _GPU_PROBES:
        probe = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
        if probe.returncode:
            detail = f"NVIDIA's tools are here, but {library} finds no GPU"
            return Finding("GPU", "warn", detail, f"Check nvidia-smi, and {fix}")
    return Finding("GPU", "ok", f"the learner and the backbone use {probe.stdout.strip()}")


def realtime_kernel(settings: Settings) -> Finding:
    name = "real-time kernel"
    if not settings.rig.real:
        return Finding(name, "skip", "the simulator needs none")
    if "PREEMPT_RT" in platform.version():
        return Finding(name, "ok", platform.release())
    fix = "If this machine runs the robot's driver, boot a PREEMPT_RT kernel: late packets stop it."
    return Finding(name, "warn", f"{platform.release()} is not one", fix)


def input_device(settings: Settings) -> Finding:
    name, person = "input device", settings.operator.person
    if person is None:
        return Finding(name, "skip", f"operator={settings.operator.name} needs none")
    if settings.operator.name != "spacemouse":
        return Finding(name, "skip", f"the console page reads the {settings.operator.name}")
    try:
        with SpaceMouse(person.device, person.expiry_s) as mouse:
            log(f"Push the SpaceMouse's cap within {_PUSH_S:g} s.")
            if not mouse.was_pushed.wait(_PUSH_S):
                fix = (
                    "Push its cap while doctor asks for that. If you did, switch it on, charge and "
                    "pair it, and check operator.person.device."
                )
                return Finding(name, "fail", "the SpaceMouse opens, but reports no push", fix)
            return Finding(name, "ok", mouse.description)
    except InputError as error:
        return failure(name, error)
