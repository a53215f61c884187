import time

import numpy as np
import pytest
from hypothesis import given

from builders import DEADLINE_S, replayed, rotations
from desk import PROPOSAL, Desk
from hid import FULL, Hid, plug_in
from robot_rl.core.errors import Stopped
from robot_rl.core.geometry import Pose
from robot_rl.devices.bindings import AXES, BUTTONS, FINE_KEYS, key_help
from robot_rl.devices.spacemouse import SpaceMouse
from robot_rl.rollout.labelling import EpisodeLabeller
from robot_rl.rollout.teleop import along_tool_axes


@pytest.fixture
def desk():
    return Desk("operator.person.hand_back_s=0.2").start()


def letters(episode):
    return "".join(source[0] for source in episode.sources)


def pushes(episode):
    return np.linalg.norm(episode.actions, axis=1).round(1).tolist()


def test_a_touch_intervenes_in_the_same_step_and_a_release_is_zero_in_the_next(desk):
    episode = desk.episode(None, lambda: desk.keys("KeyW"), None, desk.keys, None, None)
    assert letters(episode) == "phhhhp"
    assert pushes(episode) == pytest.approx([0, 0.4, 0.4, 0, 0, 0])
    assert np.all(episode.proposals == PROPOSAL) and np.all(episode.actions[[0, 5]] == PROPOSAL)
    assert np.diff(episode.tool_poses[1:6, 0]) == pytest.approx([0.008, 0.008, 0, 0])
    replay = replayed(episode, np.arange(7.0)[:, None])
    assert (len(replay.online), len(replay.demo)) == (6, 4)
    assert replay.demo.take(np.arange(4)).observations.ravel().tolist() == [1, 2, 3, 4]


def test_a_flood_of_inputs_leaves_nothing_behind(desk):
    def flood():
        for _ in range(3000):
            desk.keys("KeyW")
        desk.keys()

    assert pushes(desk.episode(lambda: desk.keys("KeyW"), flood, None)) == pytest.approx(
        [0.4, 0, 0]
    )


def test_taps_shorter_than_a_step_make_one_step_and_are_heard(desk):
    episode = desk.episode(lambda: desk.tap("KeyW", "KeyA"), None, lambda: desk.tap("Digit2"), None)
    assert episode.actions[:, :2].round(2).ravel() == pytest.approx([0.4, -0.4, 0, 0])
    assert (episode.end, episode.judge, episode.is_terminal) == ("failure", "operator", True)


def test_a_silent_page_is_first_zero_and_then_a_pause(desk, monkeypatch):
    now_s = time.monotonic()

    def after(silence_s):
        return lambda: monkeypatch.setattr("time.monotonic", lambda: now_s + silence_s)

    def stop():
        assert desk.controls.paused == "the page has gone silent"
        desk.seat.hear("any page", {"do": "stop"})

    episode = desk.episode(lambda: desk.keys("KeyW"), after(45), after(90), None, stop, None)
    assert (pushes(episode), episode.end) == (pytest.approx([0.4, 0]), "abort")


@pytest.mark.parametrize("trouble", ["pause", "blur", "close", "too many orders"])
def test_a_pause_holds_the_arm_until_the_operator_lets_go_and_resumes(desk, trouble):
    def cause():
        if trouble == "pause":
            desk.tap("Space", "Space")
        elif trouble == "blur":
            desk.keys(focused=False)
        elif trouble == "close":
            desk.seat.leave("page")
        else:
            desk.tap("Space", *["KeyG"] * 100)
        desk.keys("KeyW")  # The page is back before the loop looks.

    def still():
        assert desk.controls.paused and desk.arm.targets[-1] is desk.arm.pose
        assert desk.arm.pose.position_m[0] == pytest.approx(start_m + 0.008)

    def resume_pushing():
        desk.keys("KeyW", pressed=["Enter"])

    start_m = desk.arm.pose.position_m[0]
    script = (
        lambda: desk.keys("KeyW"),
        cause,
        still,
        resume_pushing,
        still,
        lambda: desk.tap("Enter"),
    )
    assert pushes(desk.episode(*script)) == pytest.approx([0.4, 0])


def test_a_start_that_is_given_before_the_rig_is_ready_is_not_kept():
    desk = Desk()
    desk.tap(*(axis.keys[0] for axis in AXES), "Enter")
    desk.session.waiting()
    desk.script = [None, lambda: desk.tap("Escape")]
    with pytest.raises(Stopped):
        desk.session.reset(desk.env)
    assert all(target is desk.arm.pose for target in desk.arm.targets)


def test_a_reset_can_be_paused_and_stopped(desk):
    seen = []
    look = lambda: seen.append(desk.arm.pose)  # noqa: E731
    desk.script = [None, lambda: desk.tap("Space"), look, look, look, lambda: desk.tap("Escape")]
    with pytest.raises(Stopped):
        desk.session.reset(desk.env)
    assert all(pose is desk.arm.pose for pose in [*seen, desk.arm.targets[-1]]) and len(seen) == 3


def test_a_spacemouse_that_reads_zeros_or_drifts_or_is_lost_moves_nothing(tmp_path, monkeypatch):
    plug_in(monkeypatch, hid := Hid(tmp_path / "hidraw0"))
    with SpaceMouse(None, 60) as mouse:
        desk = Desk(operator="spacemouse", mouse=mouse)

        def starts(*push):
            hid.move(*push)
            desk.tap("Enter")
            desk.controls.poll()
            return not desk.controls.paused

        desk.controls.is_ready = True
        assert not starts()
        assert not starts(FULL, FULL, FULL, FULL, FULL, 0) and not starts()  # One axis is dead.
        assert not starts(0, 0, 0, 0, 0, FULL) and not starts(FULL // 5)
        assert starts(FULL // 20) and not desk.controls.teleop_action.any()
        hid.move(back=-189)
        desk.keys("KeyA", pressed=["KeyA"])
        desk.controls.poll()
        assert desk.controls.teleop_action == pytest.approx([0.5, 0, 0, 0, 0, 0])
        hid.unplug()
        desk.controls.poll()
        assert desk.controls.paused and not desk.controls.teleop_action.any()
        assert desk.controls.unchecked.all()


def test_a_label_between_episodes_relabels_the_last_one(desk):
    episode = desk.episode(None, lambda: setattr(desk, "is_success", True), None)
    assert (episode.end, episode.judge, episode.steps) == ("success", "classifier", 2)
    desk.tap("Digit2")
    desk.session.reset(desk.env)
    desk.episode(lambda: desk.tap("Digit4"), None)
    assert len(desk.reviews) == 1  # Nothing is written while the arm moves.
    desk.session.flush_label_updates()
    verdicts = [(name, changes["verdict"]) for name, changes in desk.reviews]
    assert verdicts == [(episode.id, "failure"), (episode.id, "success")]


@pytest.mark.parametrize(
    ("key", "cycle", "verdict"),
    [("Digit1", None, "success"), ("Digit2", None, "failure"), ("Digit2", 1, "failure")],
)
def test_one_key_answers_the_question_during_the_reset_or_just_after(desk, key, cycle, verdict):
    session, noted = desk.session, []
    session.labeller, desk.note_label = (
        EpisodeLabeller(0.002, guard_steps=3),
        lambda *each: noted.append(each),
    )
    asked = desk.episode(None, None, lambda: setattr(desk, "is_success", True), None)
    session.ask_for_verdict("first", asked)
    desk.tap(*[key] * (cycle is None))
    session.reset(desk.env)
    following = desk.episode(None, lambda: desk.tap(*[key] * (cycle == 1)), None, None, None)
    assert (following.end, following.steps, len(noted)) == ("abort", 5, 1)
    session.flush_label_updates()
    frame = asked.steps if verdict == "success" else None
    changes = {"verdict": verdict, "success_frame": frame, "dropped": False, "asked": "first"}
    assert desk.reviews == noted == [(asked.id, changes)]


def test_an_unanswered_question_lapses_and_holds_nothing_up(desk):
    session = desk.session
    session.labeller = EpisodeLabeller(0.002, guard_steps=2)
    session.ask_for_verdict("random", desk.episode(lambda: setattr(desk, "is_success", True), None))
    session.reset(desk.env)
    following = desk.episode(None, None, None, lambda: desk.tap("Digit2"), None)
    session.flush_label_updates()
    assert [(name, "asked" in changes) for name, changes in desk.reviews] == [(following.id, False)]


def test_a_label_that_comes_just_after_the_next_episode_began_rewards_neither(desk):
    desk.session.labeller = EpisodeLabeller(0.002, guard_steps=3)
    desk.episode(None)
    desk.session.reset(desk.env)
    episode = desk.episode(None, lambda: desk.tap("Digit1"), None, None, lambda: desk.tap("Digit2"))
    desk.session.flush_label_updates()
    assert (episode.steps, episode.end, len(desk.reviews)) == (4, "failure", 1)


@pytest.mark.parametrize(
    ("first", "stray"), [("Digit3", "Digit4"), ("Digit3", "Digit1"), ("Digit2", "Digit1")]
)
def test_a_stray_key_makes_no_success_of_a_discard_or_a_failure(desk, first, stray):
    desk.episode(None, lambda: desk.tap(first))
    desk.tap(stray)
    desk.session.reset(desk.env)
    assert len(desk.reviews) == 1 and desk.session.labeller.last.end != "success"


def test_a_success_that_is_called_late_dates_from_the_arrival(desk):
    script = (
        lambda: desk.keys("KeyQ"),
        None,
        None,
        desk.keys,
        None,
        None,
        lambda: desk.tap("Digit1"),
    )
    episode = desk.episode(*script)
    desk.session.flush_label_updates()
    assert (episode.steps, episode.rewards[-1], desk.reviews[0][1]["success_frame"]) == (6, 1, 3)


def test_a_judging_operator_is_asked_when_time_is_up_and_a_call_is_no_assistance():
    desk = Desk("task.max_steps=2").start()
    trial = desk.episode(None, None, None, None, lambda: desk.tap("Digit1"), judge="operator")
    assert (trial.end, letters(trial), trial.judge) == ("success", "pp", "operator")


def test_a_persons_steps_put_off_the_time_limit_but_not_for_ever():
    desk = Desk("task.max_steps=2").start()
    episode = desk.episode(lambda: desk.keys("KeyU"), *[None] * 50)
    assert (episode.steps, episode.end) == (12, "timeout")


def test_each_key_does_what_the_help_says(desk):
    shown = key_help("keyboard")
    codes = [code for group in shown.values() for binding in group for code in binding["codes"]]
    codes.append(BUTTONS["take_over"].key)  # Only a leader's help shows it.
    assert len(codes) == len(set(codes)) == 2 * len(AXES) + len(FINE_KEYS) + len(BUTTONS)
    for axis, binding in enumerate(shown["axes"]):
        for sign, code, label in zip((1, -1), binding["codes"], binding["inputs"], strict=True):
            desk.keys(code, FINE_KEYS[0])
            desk.controls.poll()
            assert code == f"Key{label}"
            assert desk.controls.teleop_action == pytest.approx(sign * 0.1 * np.eye(6)[axis])


@given(rotations)
def test_forward_is_the_operators_forward_however_the_tool_is_turned(rotation):
    tool = Pose(np.zeros(3), rotation)
    action = along_tool_axes(np.array([0.5, 0, 0, 0, 0, 0]), np.pi / 2, tool)
    assert tool.moved(action).position_m == pytest.approx([0, 0.5, 0], abs=1e-6)
    assert not action[3:].any()


def after_the_last(desk, monkeypatch, *script):
    """Each cycle takes a second. Returns how many it waited."""
    start_s, first = time.monotonic(), desk.cycles
    monkeypatch.setattr("time.monotonic", lambda: start_s + desk.cycles - first)
    desk.script, commands = list(script), len(desk.arm.targets)
    desk.session.await_corrections(wait_s=4.5)
    assert all(target is desk.arm.pose for target in desk.arm.targets[commands:])
    return desk.cycles - first


def test_the_last_episode_can_be_overruled_and_that_starts_the_wait_anew(desk, monkeypatch):
    episode = desk.episode(None, lambda: desk.tap("Digit2"))
    assert after_the_last(desk, monkeypatch, None, None, lambda: desk.tap("Digit4")) == 3 + 5
    assert (desk.reviews[-1][0], desk.reviews[-1][1]["verdict"]) == (episode.id, "success")


@pytest.mark.parametrize(("key", "cycles"), [("Enter", 1), ("Escape", 1), ("Space", 5), (None, 5)])
def test_the_wait_after_the_last_episode_ends_even_if_the_page_goes(desk, monkeypatch, key, cycles):
    desk.episode(None)
    act = (lambda: desk.tap(key)) if key else (lambda: desk.seat.leave("page"))
    assert after_the_last(desk, monkeypatch, act) == cycles


@pytest.mark.parametrize(("has_page", "cycles"), [(False, 0), (True, 5)])
def test_with_no_person_only_a_page_in_control_is_waited_for(monkeypatch, has_page, cycles):
    desk = Desk(operator="none")
    if has_page:
        desk.keys()
    desk.session.reset(desk.env)
    desk.episode(None)
    assert after_the_last(desk, monkeypatch) == cycles


def test_an_episode_that_the_budget_ended_can_be_judged_but_not_an_exported_one(desk, monkeypatch):
    assert desk.episode(None).end == "abort"
    after_the_last(desk, monkeypatch, lambda: desk.tap("Digit1"))
    desk.session.labeller.is_final = True
    after_the_last(desk, monkeypatch, lambda: desk.tap("Digit4"))
    assert [changes["verdict"] for _, changes in desk.reviews] == ["success"]


@pytest.mark.parametrize("by", ["page", "signal"])
def test_a_stop_holds_a_moving_arm_before_the_next_cycle_and_the_cut_step_is_left_out(desk, by):
    def stop_within_the_step():
        if by == "page":
            desk.seat.hear("page", {"do": "stop"})
        else:
            desk.requested = lambda: True
        desk.session.sleep(DEADLINE_S)

    def after_two_steps(steps):
        if steps == 2:
            desk.wait_for_sensors = stop_within_the_step
        return False

    episode = desk.session.run(desk.env, "online", "classifier", desk, None, after_two_steps)
    assert (episode.end, episode.steps) == ("abort", 2) and desk.session.stopping()
    assert desk.arm.targets[-1] is desk.arm.pose
    desk.session.sleep(0.01)  # While the episode is saved, nothing is cut short.


def test_a_pause_ends_also_when_there_is_no_teleoperator():
    desk = Desk(operator="none")
    desk.session.reset(desk.env)
    desk.keys()
    pause, resume = (lambda: desk.seat.hear("page", {"do": "pause"})), (lambda: desk.tap("Enter"))
    assert letters(desk.episode(None, pause, None, resume, None)) == "ppp"
    assert desk.session.pauses == 1
