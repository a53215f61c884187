"""Frozen cameras are told from still scenes, on a made-up clock."""

import numpy as np
import pytest

from robot_rl.core.geometry import Pose
from robot_rl.devices.motion_check import MotionCheck
from robot_rl.devices.repeats import RepeatFilter

STALE_S, FRAME_S = 0.25, 1 / 30
RAMP = np.broadcast_to(np.linspace(40, 200, 160)[None, :, None], (120, 160, 3))


def sensed(count, sigma=2.0):
    noise = np.random.default_rng(0).normal(0, sigma, (count, *RAMP.shape))
    return list((RAMP + noise).round().astype(np.uint8))


def rendered(shift=0):
    return np.roll(RAMP.astype(np.uint8), shift, axis=1)


def flat(grey):
    return np.full(RAMP.shape, grey, np.uint8)


def passed(frames, is_stamped=False):
    repeats = RepeatFilter(STALE_S)
    return [repeats.passes(each, n * FRAME_S, is_stamped) for n, each in enumerate(frames)]


def frozen_at(frames, speed_m_s, must_change=False, starts_at=0):
    """The first frame at which the tool's motion shows a freeze, if there is one."""
    repeats, check = RepeatFilter(STALE_S), MotionCheck(STALE_S, must_change)
    for number, pixels in enumerate(frames):
        now_s = number * FRAME_S
        assert repeats.passes(pixels, now_s, True)
        pose = Pose.from_array([speed_m_s * now_s, 0, 0, 1, 0, 0, 0])
        if number >= starts_at and check.is_frozen(repeats.picture, now_s, [pose], now_s):
            return number
    return None


@pytest.mark.parametrize("sigma", [0.3, 2, 20])
@pytest.mark.parametrize("is_stamped", [False, True])
@pytest.mark.parametrize("buffers", [1, 4])
def test_a_sensor_passes_on_a_still_scene_until_it_repeats_itself(sigma, is_stamped, buffers):
    live = sensed(20, sigma)
    passes = passed(live + live[-buffers:] * 10, is_stamped)
    assert all(passes[1:20]) and not any(passes[20:])


def test_a_sensors_picture_that_never_changes_never_passes():
    assert not any(passed(sensed(1) * 30))


def test_a_slow_sensor_that_is_polled_passes_each_new_frame_once():
    passes = passed([frame for frame in sensed(10) for _ in range(6)])
    assert np.flatnonzero(passes).tolist() == list(range(6, 60, 6))


def test_the_simulators_renders_pass_at_rest_before_and_after_a_motion(env):
    frames = [env.reset(seed=0)[0]["images"]["wrist_front"]] * 10
    frames += [env.step(np.full(6, 0.2))[0]["images"]["wrist_front"] for _ in range(8)]
    assert all(passed(frames + frames[-1:] * 20))


@pytest.mark.parametrize(
    ("frames", "must_change"),
    [
        ([rendered()] * 40, True),
        (sensed(1) * 40, False),
        ([rendered(n) for n in range(5)] + [rendered(5)] * 35, False),
        ([flat(n) for n in range(5)] + [flat(5)] * 35, False),
    ],
    ids=["on the wrist", "stamped anew", "once live", "once live and blank"],
)
def test_with_no_noise_a_freeze_shows_once_the_tool_moves_and_only_then(frames, must_change):
    assert frozen_at(frames, 0.0, must_change) is None
    # 5 mm take two frames, and the picture then has stale_s to follow.
    assert frozen_at(frames, 0.1, must_change, starts_at=10) == 20


@pytest.mark.parametrize(
    ("frames", "must_change"),
    [
        ([rendered(n // 6) for n in range(60)], True),
        ([flat(17)] * 60, True),
        ([rendered()] * 20 + [rendered(n) for n in range(10)] + [rendered(9)] * 30, False),
    ],
    ids=["slow", "a blank stand-in", "looks elsewhere"],
)
def test_a_moving_tool_alone_is_no_freeze(frames, must_change):
    assert frozen_at(frames, 0.1, must_change) is None
