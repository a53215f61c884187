"""A user's own camera, in its process, under the control loop and under `doctor`."""

import contextlib
import time

import numpy as np
import pytest

from builders import FakeArm, settings, wait_for
from robot_rl.commands.doctor.examination import examine
from robot_rl.core.errors import RobotRlError
from robot_rl.devices.camera_process import CameraProcess
from robot_rl.envs.rig import Rig
from robot_rl.rollout.labelling import NoReward
from robot_rl.rollout.loop import run_episode

STALE_S = 2  # So that a busy machine makes no frame stale.
PARTS = """
import os, pathlib, time
import numpy as np

HERE = pathlib.Path(__file__).parent
RAMP = np.broadcast_to(np.linspace(40, 200, 64)[None, :, None], (64, 64, 3))


class Camera:
    def __init__(self, noise, moves):
        self.noise, self.moves, self.count = noise, moves, 0
        self.rng = np.random.default_rng(os.getpid())

    def read(self):
        time.sleep(0.02)
        if self.count > 8 and (HERE / "freeze").exists():
            (HERE / "frozen").touch()
            return self.last
        self.count += 1
        scene = np.roll(RAMP, self.count * self.moves, axis=1)
        self.last = (scene + self.rng.normal(0, self.noise, RAMP.shape)).astype(np.uint8)
        return self.last
"""


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """Makes the settings of a rig with that camera."""
    (tmp_path / "freezing.py").write_text(PARTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), ":")
    monkeypatch.syspath_prepend(tmp_path)

    def cell(noise, moves=0, more=""):
        custom = f"{{_target_: freezing.Camera, noise: {noise}, moves: {moves}}}"
        return settings(
            "rig=serl_http",
            "rig.server.url=http://127.0.0.1:9",
            "task.cameras=[wrist]",
            "task.image_size_px=64",
            f"rig.cameras.wrist={{driver: custom, custom: {custom}, stale_s: {STALE_S}{more}}}",
        )

    return cell


class Bench:
    """Also the clock, which gives the camera time for a new frame, and the policy."""

    version = 0

    def __init__(self, settings, camera, folder, push):
        task, self._camera, self._folder, self._push = settings.task, camera, folder, push
        self.arm, self._is_running = FakeArm(task.reset.start), False
        self.env = Rig(task, [self.arm], {"wrist": camera}, self).env(NoReward())

    def episode(self, steps, freeze_after=None):
        def after_step(done):
            if done == freeze_after:
                (self._folder / "freeze").touch()
                wait_for((self._folder / "frozen").exists)
            return done == steps

        self._is_running = False
        self.env.reset(seed=0)
        self._is_running = True
        return run_episode(self.env, "online", self, after_step=after_step)

    def act(self, observation):
        return np.array([0, 0, 0, 0, 0, self._push * np.sign(np.sin(len(self.arm.targets)))])

    def wait_for_cycle(self):
        pass

    def wait_for_sensors(self):
        self.arm.wait_for_sensors()
        if self._is_running and (self._folder / "frozen").exists():
            time.sleep(0.1)
        elif self._is_running:
            now_s = time.monotonic()
            wait_for(lambda: self._camera.read().time_s > now_s)


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:

        def bench(settings, push, wait_s=300):
            source = settings.rig.cameras["wrist"]
            camera = stack.enter_context(CameraProcess("wrist", source, 64, None, 300))
            camera.recover()
            camera._wait_s = wait_s
            return Bench(settings, camera, tmp_path, push)

        yield bench


def repeats(episode):
    frames = episode.images["wrist"]
    return len(frames) - len({frame.tobytes() for frame in frames})


@pytest.mark.parametrize(
    ("noise", "moves", "push", "steps"),
    [(3, 0, 0, 99), (3, 0, 0, 7), (0, 1, 1, 99), (0, 1, 1, 10)],
    ids=["sensor", "sensor, just before the end", "render", "render, just before the end"],
)
def test_a_freeze_holds_the_arm_and_faults_and_no_repeat_is_kept(
    cell, bench, tmp_path, noise, moves, push, steps
):
    rig = bench(cell(noise, moves), push)
    episode = rig.episode(steps, freeze_after=4)
    assert (episode.end, episode.fault_is_terminal, repeats(episode)) == ("fault", False, 0)
    assert "camera wrist" in episode.fault and "repeats one frame" in episode.fault
    assert episode.steps in (4, 5) and rig.arm.targets[-1] is rig.arm.pose
    for name in ("freeze", "frozen"):
        (tmp_path / name).unlink()
    assert rig.episode(3).end == "abort"


def test_a_camera_that_stays_frozen_ends_the_command_with_the_way_on(cell, bench):
    rig = bench(cell(0), push=1, wait_s=0.05)
    assert rig.episode(99) is None
    with pytest.raises(RobotRlError, match=r"camera wrist .* did not come back"):
        rig.episode(99)


@pytest.mark.parametrize(
    ("noise", "push", "more"), [(3, 0, ""), (0, 0, ""), (0, 1, ", may_repeat: true")]
)
def test_a_still_scene_is_no_fault(cell, bench, noise, push, more):
    episode = bench(cell(noise, more=more), push).episode(12)
    assert (episode.end, episode.steps) == ("abort", 12)


@pytest.mark.parametrize(
    ("noise", "moves", "freezes", "status", "words"),
    [
        (3, 0, True, "fail", "frozen"),
        (0, 1, True, "fail", "frozen"),
        (0, 0, False, "fail", "may_repeat"),
        (3, 0, False, "ok", "frames a second"),
    ],
)
def test_doctor_tells_them_apart(cell, tmp_path, noise, moves, freezes, status, words):
    if freezes:
        (tmp_path / "freeze").touch()
    found = examine(cell(noise, moves))["camera wrist"]
    assert found.status == status and words in f"{found.detail} {found.fix}"
