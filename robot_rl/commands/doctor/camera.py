"""The check of one camera: it opens, keeps up with the control rate, and is not frozen."""

import time

from robot_rl.commands.doctor.finding import Finding, failure
from robot_rl.core.errors import RobotRlError
from robot_rl.core.extras import is_installed
from robot_rl.devices.camera_process import FROZEN_ADVICE, CameraProcess
from robot_rl.devices.frame_post import Appearance
from robot_rl.settings.schema.root import Settings

_OPEN_S, _COUNT_S, _STILL_S, _POLL_S = 10.0, 1.0, 0.5, 0.004


def camera(settings: Settings, name: str) -> Finding:
    title = f"camera {name}"
    if name not in settings.rig.cameras:
        return Finding(title, "fail", "the task needs it", "Add it under rig.cameras.")
    if not is_installed("cv2"):
        return Finding(title, "skip", "needs the full install; run doctor on the actor's machine")
    try:
        return _watch(settings, name, title)
    except RobotRlError as error:
        return failure(title, error)


def _watch(settings: Settings, name: str, title: str) -> Finding:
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
    is_excused = picture.look == Appearance.BLANK or (picture.look, source.driver) == (
        Appearance.CLEAN,
        "ros",
    )
    if is_still and (picture.has_been_live or not is_excused):
        return Finding(title, "fail", "it is frozen: it repeats one picture", FROZEN_ADVICE)
    rate_hz = (len(times_s) - 1) / _COUNT_S
    if rate_hz < task.control_hz:
        detail = f"{rate_hz:.0f} frames a second are fewer than task.control_hz"
        fix = "Shorten its exposure, or give it a USB 3 port of its own."
        return Finding(title, "fail", detail, fix)
    if frame.pixels.std() < 1:
        return Finding(title, "warn", "its image is blank", "Uncover it, and check its exposure.")
    if is_still:
        detail = "its picture has no noise and does not change, so it is rendered or frozen"
        return Finding(title, "warn", detail, "Move something in front of it, and check again.")
    return Finding(title, "ok", f"{rate_hz:.0f} frames a second")
