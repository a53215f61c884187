import numpy as np
import pytest

from builders import settings
from robot_rl.rollout.whereabouts import whereabouts
from robot_rl.scripting import level


@pytest.mark.parametrize("camera", ["wrist_front", "wrist_back"])
@pytest.mark.parametrize(("axis", "heading_rad"), [(0, 0), (1, 0), (0, 1.0)])
def test_an_arrow_points_where_a_thing_that_lies_that_way_is_seen(
    twin, env, camera, axis, heading_rad
):
    def socket_px(place_m):
        twin.scene.place(np.array([[*place_m, 0, 1, 0, 0, 0]]))
        red, _, blue = twin.cameras[camera].read().pixels.astype(int).transpose(2, 0, 1)
        return np.argwhere(blue > red + 60).mean(axis=0)[::-1]

    env.reset(seed=0)
    chosen = settings("operator=keyboard", f"operator.person.heading_rad={heading_rad}")
    tool, bearing_rad = twin.arm.read().pose, heading_rad + axis * np.pi / 2
    arrow = whereabouts(chosen, twin.rig, [tool], 0, [camera])["directions"][camera][axis]
    below_m, step_m = tool.position_m[:2], 0.01 * np.r_[np.cos(bearing_rad), np.sin(bearing_rad)]
    shift_px = socket_px(below_m + step_m) - socket_px(below_m - step_m)
    assert shift_px @ arrow > 0.9 * np.linalg.norm(shift_px) * np.linalg.norm(arrow)


def test_the_limits_that_the_tool_is_at_are_named(twin):
    found = whereabouts(settings(), twin.rig, [level(np.array([0.579, 0, 0.04]), 0.35)], 0, [])
    assert found["at_limits"] == [[0, 2], [1, 0]] and found["at_turn_limit"]
    found = whereabouts(settings(), twin.rig, [level(np.array([0.5, 0, 0.1]), 0)], 0, ["usb"])
    assert not (found["at_limits"] or found["at_turn_limit"] or found["directions"])
