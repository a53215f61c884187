"""Checks of this computer, its input device and its cameras."""

import platform
import re
import shutil
import subprocess
import sys
import time
from importlib import metadata

from packaging.requirements import Requirement

from robot_rl import __version__
from robot_rl.commands.doctor.finding import Finding
from robot_rl.core.extras import is_installed, require_extra, require_lerobot
from robot_rl.core.log import log
from robot_rl.devices.camera_process import FROZEN_ADVICE, CameraProcess
from robot_rl.devices.frame_post import Appearance
from robot_rl.devices.spacemouse import SpaceMouse
from robot_rl.settings.schema.root import Settings

_PUSH_S = 5.0
_OPEN_S, _COUNT_S, _STILL_S, _POLL_S = 10.0, 1.0, 0.5, 0.004
_GPU_PROBES = {
    "JAX": "import jax; jax.devices('gpu')",
    "PyTorch": "import torch; print(torch.cuda.get_device_name())",
}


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
        return Finding("fail", "; ".join(wrong), fix)
    if missing:
        detail = f"{', '.join(missing)} missing, which only the bridge can do without"
        return Finding("warn", detail, fix)
    return Finding("ok", f"robot-rl {__version__}, Python {platform.python_version()}")


def opengl(settings: Settings) -> Finding:
    if settings.rig.real:
        return Finding("skip", "only the simulator renders")
    try:
        from robot_rl.envs.sim.gl import choose_gl_backend

        return Finding("ok", f"renders through {choose_gl_backend()}")
    except ImportError as error:
        return Finding("fail", str(error), "The simulator needs the full install.")


def gpu() -> Finding:
    if not shutil.which("nvidia-smi"):
        return Finding("ok", "none; the learner uses the CPU")
    if not is_installed("jax"):
        return Finding("skip", "the bridge needs none")
    # In a process of its own, so that doctor holds no GPU memory and survives a broken driver.
    for library, script in _GPU_PROBES.items():
        probe = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
        if probe.returncode:
            detail = f"NVIDIA's tools are here, but {library} uses no GPU"
            return Finding("warn", detail, "Check nvidia-smi, and pip install 'robot-rl[cuda]'")
    return Finding("ok", f"the learner and the backbone use {probe.stdout.strip()}")


def realtime_kernel(settings: Settings) -> Finding:
    if not settings.rig.real:
        return Finding("skip", "the simulator needs none")
    if settings.rig.lerobot:
        return Finding("skip", "position servos need none")
    if "PREEMPT_RT" in platform.version():
        return Finding("ok", platform.release())
    if settings.rig.franka and settings.rig.franka.realtime:
        fix = "Boot a PREEMPT_RT kernel, which libfranka needs."
        return Finding("fail", f"{platform.release()} is not one", fix)
    fix = "If this machine runs the robot's driver, boot a PREEMPT_RT kernel: late packets stop it."
    return Finding("warn", f"{platform.release()} is not one", fix)


def libfranka() -> Finding:
    """The robot itself checks the version, when the arm is connected."""
    require_extra("franka", "rig=franka")
    built = [
        file.name for file in metadata.files("franky-control") or () if "libfranka" in file.name
    ]
    version = re.search(r"\.so\.([\d.]+)", " ".join(built))
    return Finding(
        "ok",
        f"{version[1] if version else 'unknown'}, in franky {metadata.version('franky-control')}",
    )


def lerobot() -> Finding:
    require_lerobot("rig=so101_twin")
    return Finding("ok", metadata.version("lerobot"))


def input_device(settings: Settings) -> Finding:
    if (person := settings.operator.person) is None:
        return Finding("skip", f"operator={settings.operator.name} needs none")
    if settings.operator.leader:
        return Finding("skip", "the leader is checked with the arm")
    if settings.operator.name != "spacemouse":
        return Finding("skip", f"the console page reads the {settings.operator.name}")
    with SpaceMouse(person.device, person.expiry_s) as mouse:
        log(f"Push the SpaceMouse's cap within {_PUSH_S:g} s.")
        if mouse.was_pushed.wait(_PUSH_S):
            return Finding("ok", mouse.description)
    fix = (
        "Push its cap while doctor asks for that. If you did, switch it on, charge and pair it, "
        "and check operator.person.device."
    )
    return Finding("fail", "the SpaceMouse opens, but reports no push", fix)


def camera(settings: Settings, name: str) -> Finding:
    """Checks that a camera opens, keeps up with the control rate, and is not frozen."""
    if name not in settings.rig.cameras:
        return Finding("fail", "the task needs it", "Add it under rig.cameras.")
    if not is_installed("cv2"):
        return Finding("skip", "needs the full install; run doctor on the actor's machine")
    task, source, times_s = settings.task, settings.rig.cameras[name], set()
    network = settings.rig.ros.network if settings.rig.ros else None
    with CameraProcess(name, source, task.image_size_px, network, _OPEN_S) as opened:
        opened.recover()
        end_s = time.monotonic() + _COUNT_S
        while time.monotonic() < end_s:
            times_s.add((frame := opened.read()).time_s)
            time.sleep(_POLL_S)
        picture = opened.picture
    is_still = settings.rig.real and not source.may_repeat and end_s - picture.since_s > _STILL_S
    # A covered lens gives a flat colour, and a simulator on ROS may publish noiseless images.
    is_rendered = picture.look == Appearance.CLEAN and source.driver == "ros"
    is_excused = picture.look == Appearance.BLANK or is_rendered
    if is_still and (picture.has_been_live or not is_excused):
        return Finding("fail", "it is frozen: it repeats one picture", FROZEN_ADVICE)
    rate_hz = (len(times_s) - 1) / _COUNT_S
    if rate_hz < task.control_hz:
        detail = f"{rate_hz:.0f} frames a second are fewer than task.control_hz"
        fix = "Shorten its exposure, or give it a USB 3 port of its own."
        return Finding("fail", detail, fix)
    if frame.pixels.std() < 1:
        return Finding("warn", "its image is blank", "Uncover it, and check its exposure.")
    if is_still:
        detail = "its picture has no noise and does not change, so it is rendered or frozen"
        return Finding("warn", detail, "Move something in front of it, and check again.")
    return Finding("ok", f"{rate_hz:.0f} frames a second")
