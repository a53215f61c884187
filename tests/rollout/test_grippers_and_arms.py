"""Grippers, a second arm and the reward's kinds, in a robot session."""

import numpy as np
import pytest

from builders import episode, settings
from desk import Desk
from robot_rl.core.actions import CLOSE, OPEN
from robot_rl.core.protocols import Fault
from robot_rl.reward_classifiers.task_reward import TaskReward

PLAIN_RESET = "task.reset.script=null"


def test_the_gripper_key_is_an_action_that_waits_for_the_fingers():
    desk = Desk("task=object_relocate", PLAIN_RESET).start()
    tap = lambda: desk.tap("KeyG")  # noqa: E731
    item = desk.episode(None, tap, tap, *[None] * 9)
    assert item.actions[:, 6].tolist() == [0, CLOSE, 0, 0, OPEN] + [0] * 7
    assert desk.arm.grips == [True, False]
    assert item.sources.tolist() == ["policy"] + ["human"] * 9 + ["policy"] * 2


def test_a_command_that_would_change_nothing_is_not_sent_or_stored():
    desk = Desk("task=object_relocate", PLAIN_RESET).start()
    executed = []
    for wish in (1, -0.4, -1, 1, -1, -1, 0.6):
        desk.env.step(np.r_[np.zeros(6), wish])
        executed.append(desk.env.executed[6])
    assert executed == [0, 0, CLOSE, 0, 0, 0, OPEN] and desk.arm.grips == [True, False]


def test_a_person_drives_one_arm_at_a_time_in_the_rooms_axes():
    desk = Desk("task=handover", PLAIN_RESET).start()
    forward = lambda: desk.keys("KeyW")  # noqa: E731
    item = desk.episode(forward, lambda: desk.tap("KeyT", "KeyG") or forward(), None)
    assert item.actions[0] == pytest.approx([0.4] + [0] * 13, abs=1e-4)
    # The second arm faces the first.
    assert item.actions[1] == pytest.approx([0] * 7 + [-0.4, 0, 0, 0, 0, 0, CLOSE], abs=1e-4)
    assert item.tool_poses.shape == (4, 14) and "second/force_n" in item.state


def test_each_arm_keeps_to_its_own_limits():
    desk = Desk("task=handover", PLAIN_RESET).start()
    for _ in range(8):
        desk.env.step(np.tile([0, 0, 1, 0, 0, 0, 0], 2))
    assert [arm.pose.position_m[2] for arm in desk.arms] == pytest.approx([0.036, 0.08])


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("kind", ["force", "reflex"])
def test_a_fault_in_one_arm_holds_both(index, kind):
    desk = Desk("task=handover", PLAIN_RESET).start()
    before = []

    def trip():
        before.extend(arm.pose for arm in desk.arms)
        if kind == "force":
            desk.arms[index].force_n = np.array([0, 0, 99.0])
        else:
            desk.arms[index].fault = Fault("a reflex", terminal=True)
        desk.tap("KeyG")

    item = desk.episode(None, trip, None, None)
    assert (item.end, item.steps) == ("fault", 2)
    assert item.fault.endswith(f"(the {('first', 'second')[index]} arm)")
    assert [arm.pose for arm in desk.arms] == before and not desk.arm.grips


def test_a_reset_that_needs_help_pauses_until_the_person_resumes():
    desk = Desk("task.reset.script=[{do:ask,text:'Lay a part down'}]")
    reasons = []

    def help_out():
        reasons.append(desk.controls.paused)
        desk.tap("Enter")

    desk.script = [None, None, help_out]
    desk.start()
    assert "Lay a part down" in reasons[0] and desk.env.reset_helped


def test_a_success_turns_a_reset_free_task_round_and_an_overrule_turns_it_back():
    desk = Desk("task=object_relocate", PLAIN_RESET).start()
    succeed = lambda: setattr(desk, "is_success", True)  # noqa: E731
    seen = []
    for happening, then in ((succeed, None), (None, None), (succeed, "Digit4"), (None, None)):
        item = desk.episode(happening)
        seen.append((item.direction, round(item.tool_poses[0, 0], 1)))
        if then:
            desk.tap(then)
        desk.session.reset(desk.env)
    assert seen == [("forward", 0.4), ("backward", 0.6), ("backward", 0.6), ("backward", 0.6)]


class Sees:
    def __init__(self, success):
        self.succeeded = lambda observation: success


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("is_there", [True, False])
@pytest.mark.parametrize("pressed", [True, False])
def test_a_success_needs_every_part_of_the_reward(seen, is_there, pressed):
    pose = f"{{position_m:[0.5,0,{0.1 if is_there else 0.11}],within_m:[0.01,0.01,0.005]}}"
    parts = settings("task.reward.key=true", f"task.reward.pose={pose}").task.reward
    reward = TaskReward(parts, Sees(seen), lambda: pressed)
    assert reward.succeeded(episode().observation(0)) == (seen and is_there and pressed)
    assert reward.awaits_key == (seen and is_there)


def test_a_pose_threshold_can_bound_the_turn():
    def holds(quaternion):
        pose = f"{{position_m:[0.5,0,0.1],within_m:[0.01,0.01,0.01],quaternion_xyzw:{quaternion}}}"
        return settings(f"task.reward.pose={pose}").task.reward.holds(episode().observation(0))

    assert holds("[-1,0.04,0,0]") and not holds("[1,0.06,0,0]")


def test_the_success_key_is_refused_until_the_other_parts_hold():
    desk, allowed = Desk().start(), []
    desk.allows_success = lambda: bool(allowed)
    press = lambda: desk.tap("Digit1")  # noqa: E731
    item = desk.episode(None, press, None, lambda: allowed.append(1), press, None, None)
    assert (item.end, item.steps) == ("success", 4)


@pytest.mark.parametrize(("key", "direction"), [("Digit4", "forward"), ("Digit3", "backward")])
def test_during_the_reset_an_overrule_turns_it_back_and_a_discard_does_not(key, direction):
    desk = Desk("task=object_relocate", PLAIN_RESET).start()
    desk.episode(lambda: setattr(desk, "is_success", True))
    desk.script = [None, lambda: desk.tap(key, "KeyG")]
    desk.session.reset(desk.env)
    assert desk.env.direction == direction and not desk.arm.grips


def test_an_overrule_in_the_next_episode_leaves_that_out_and_turns_back():
    desk = Desk("task=object_relocate", PLAIN_RESET).start()
    wrong = desk.episode(lambda: setattr(desk, "is_success", True))
    desk.session.reset(desk.env)
    assert desk.env.direction == "backward"
    assert desk.episode(None, lambda: desk.tap("Digit4"), *[None] * 5) is None
    assert len(desk.script) == 5
    desk.session.reset(desk.env)
    assert desk.env.direction == "forward"
    assert [(name, changes["verdict"]) for name, changes in desk.reviews] == [(wrong.id, "failure")]
