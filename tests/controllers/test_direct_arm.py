import dataclasses
import os
import pty
import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from builders import COMMAND, DEADLINE_S, FakeArm, Process, settings, wait_for
from desk import Desk
from direct_rigs import BOX, open_bench, standard_input
from rig_guarantees import ASIDE, NoReward
from robot_rl.commands.task_draft import TaskDraft
from robot_rl.commands.teach import Lesson
from robot_rl.controllers.arm_lock import arm_name
from robot_rl.controllers.conformance import check_arm
from robot_rl.controllers.direct_arm import DirectArm
from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.safety import SafeArm
from robot_rl.core.errors import InputError, Interrupted, RobotRlError, Stopped
from robot_rl.core.geometry import Wrench
from robot_rl.core.protocols import OperatorInput
from robot_rl.core.terminal import Terminal
from robot_rl.devices.bindings import AXES
from robot_rl.envs.factory import open_rig
from robot_rl.envs.rig import Rig
from robot_rl.rollout.loop import run_episode
from robot_rl.settings import plugins

SETTINGS = settings("rig=custom", "rig.arm._target_=builders.FakeArm", "rig.stale_s=0.05")
TASK = SETTINGS.task
DOWN, TURN = np.array([0, 0, 0.02, 0, 0, 0]), np.array([0, 0, 0, 0, 0, 0.03])
COMMANDER = """
import sys
import numpy as np
from builders import settings
from robot_rl.controllers.direct_arm import connect

with connect(settings(*sys.argv[1:]).rig) as arm:
    arm.recover()
    arm.command(arm.read().pose.moved(np.array([0.02, 0, 0, 0, 0, 0])))
    print("Pushing.", flush=True)
    input()
"""


class Plain(FakeArm):
    """It arrives at once, `offset` from its target, unless a floor is in the way."""

    real = True

    def __init__(self, noise_n=0.0):
        super().__init__(TASK.reset.start)
        self.offset, self.floor_m, self.frozen = np.zeros(6), 0.0, None
        self.noise_n, self._rng = noise_n, np.random.default_rng(0)
        self._is_holding = True

    def read(self):
        wrench = Wrench(self._rng.normal(self.force_n, self.noise_n), np.zeros(3))
        return self.frozen or dataclasses.replace(super().read(), wrench=wrench)

    def command(self, target):
        self.targets.append(target)
        self._is_holding = False
        self.pose = target.moved(self.offset)
        depth_m = max(0, self.floor_m - self.pose.position_m[2])
        self.pose.position_m[2] += depth_m
        self.force_n = np.array([0, 0, round(2000 * min(depth_m, 0.01), 6)])

    def hold(self):
        if not self._is_holding:
            self.command(self.pose)
        self._is_holding = True


@pytest.fixture
def keyboard():
    with standard_input() as keyboard:
        yield keyboard


@pytest.fixture
def armed(keyboard):
    def make(plain):
        print("arm", file=keyboard)
        arm = DirectArm(plain, SETTINGS.rig, DirectArming(Terminal()))
        arm.recover()
        return arm, SafeArm(arm, TASK.limits, TASK.reset.start.rotation)

    return make


def act(safe, offset, steps):
    for _ in range(steps):
        safe.move_by(offset)
        safe.read()


@pytest.mark.parametrize("noise_n", [0, 0.1])
@pytest.mark.parametrize("offset", [ASIDE, ASIDE / 5, TURN])
def test_a_repeated_state_gets_one_more_target_at_most(armed, offset, noise_n):
    arm, safe = armed(plain := Plain(noise_n))
    act(safe, offset, 2)
    plain.frozen, sent = arm.read(), len(plain.targets)
    act(safe, offset, 10)
    assert "stale" in safe.fault.reason and not arm.state_is_fresh
    assert len(plain.targets) == sent + 2  # The second is the hold.
    plain.frozen = None
    arm.recover()
    assert arm.read().fault is None and arm.state_is_fresh


def test_a_noisy_arm_that_repeats_is_stale_even_at_rest_and_ends_the_command(armed, monkeypatch):
    arm, safe = armed(plain := Plain(noise_n=0.1))
    for _ in range(30):
        arm.read()
    plain.frozen = arm.read()
    assert "stale" in wait_for(lambda: act(safe, np.zeros(6), 1) or safe.fault).reason
    monkeypatch.setattr("robot_rl.controllers.direct_arm._MAX_STALE_WAIT_S", 0.05)
    with pytest.raises(RobotRlError, match="still stale"):
        arm.recover()


@pytest.mark.parametrize("offset", [np.zeros(6), DOWN / 5, DOWN])
def test_an_arm_that_is_merely_still_or_blocked_is_no_fault(armed, offset):
    plain = Plain()
    plain.floor_m = plain.pose.position_m[2] - 0.03
    _, safe = armed(plain)
    act(safe, offset, 30)
    assert safe.fault is None and plain.pose.position_m[2] >= plain.floor_m


def test_no_repeated_state_is_stored(armed):
    class Pusher:
        source = "human"

        def begin_episode(self):
            self.steps = 0

        def act(self, observation):
            self.steps += 1
            if self.steps == 4:
                plain.frozen = plain.read()
            return OperatorInput(np.array([0.2, 0, 0, 0, 0, 0]))

    arm, _ = armed(plain := Plain())
    task = dataclasses.replace(TASK, cameras=())
    env = Rig(task, [arm], {}, FakeArm(None)).env(NoReward())
    env.reset(seed=0)
    episode = run_episode(env, "demo", operator=Pusher())
    assert (episode.end, episode.steps) == ("fault", 3) and "stale" in episode.fault
    assert len(np.unique(episode.tool_poses, axis=0)) == 4


@pytest.mark.parametrize("offset", [[0, 0, 0.0049, 0, 0, 0], [0.001, 0.012, 0, 0, 0.01, 0]])
def test_a_steady_offset_is_taken_out_of_motions_holds_and_changes_of_gains(armed, offset):
    plain = Plain()
    plain.offset = np.array(offset)
    arm, safe = armed(plain)
    start = plain.pose
    for step in (ASIDE, -ASIDE, np.zeros(6)) * 5:
        act(safe, step, 2)
        arm.hold()
        arm.use_gains("task")
    assert plain.pose.distance_to(start) == pytest.approx((0, 0), abs=1e-6)


def test_zero_action_holds_still_with_an_offset_that_comes_later(armed):
    _, safe = armed(plain := Plain())
    start, plain.offset = plain.pose, DOWN / 5
    act(safe, np.zeros(6), 100)
    assert safe.fault is None and plain.pose.distance_to(start)[0] == pytest.approx(0.004)


def test_targets_of_another_tool_frame_are_refused(armed):
    plain = Plain()
    plain.offset = 2 * DOWN
    with pytest.raises(InputError, match="moved 40 mm"):
        armed(plain)


@pytest.mark.parametrize(
    "move",
    [
        DirectArm.recover,
        lambda arm: arm.command(arm.read().pose.moved(ASIDE)),
        lambda arm: arm.grip(True),
        check_arm,
        lambda arm: check_arm(arm._arm),
    ],
)
def test_nothing_but_the_word_arm_lets_it_move(keyboard, move):
    print("yes\n\narmed", file=keyboard)
    keyboard.close()
    arm = DirectArm(plain := Plain(), SETTINGS.rig, DirectArming(Terminal()))
    arm.hold()
    arm.use_gains("reset")
    with pytest.raises(InputError, match="needs arming"):
        move(arm)
    assert not plain.targets and not plain.grips


def test_what_was_typed_before_the_question_does_not_count():
    asked = []
    with standard_input(lambda: pty.openpty()[::-1]) as keyboard, ThreadPoolExecutor(1) as pool:
        print("arm", file=keyboard)
        wait_for(lambda: select.select([0], [], [], 0)[0])
        arming = DirectArming(Terminal(), lambda: asked.append(True))
        waiting = pool.submit(arming.wait)
        wait_for(lambda: len(asked) > 2 or waiting.done())
        assert not arming.is_armed
        print("arm", file=keyboard)
        waiting.result(DEADLINE_S)


def test_teach_asks_at_the_first_jog_and_no_sooner(keyboard, tmp_path):
    desk, plain = Desk(), Plain()
    arm = DirectArm(plain, SETTINGS.rig, DirectArming(Terminal(), desk.session.waiting))
    desk.session.take_rig(dataclasses.replace(desk.session.rig, arms=[arm]))
    draft = TaskDraft(SETTINGS, tmp_path / "task.yaml")

    def jog():
        assert not desk.controls.paused and not plain.targets
        print("arm", file=keyboard)
        desk.keys(AXES[0].keys[0])

    desk.script = [lambda: desk.tap(*(axis.keys[0] for axis in AXES)), None]
    desk.script += [lambda: desk.tap("Enter"), None, None, jog]
    desk.script += [None, None, lambda: setattr(desk.controls, "stopped", True)]
    with pytest.raises(Stopped):
        Lesson(desk.settings, draft).run(desk.session)
    assert plain.pose.distance_to(TASK.reset.start)[0] > 0.005


def named(*words):
    return arm_name(settings(*words).rig)


def served(url):
    return named("rig=serl_http", f"rig.server.url=http://{url}")


def own(arguments, kind="my.Arm"):
    return named("rig=custom", f"rig.arm={{_target_: {kind}, {arguments}}}")


def test_spellings_of_one_address_are_one_arm(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        hosts = "127.0.0.1", "localhost", "LOCALHOST", "127.1", "0.0.0.0", "[::1]"
        names = {served(f"{host}:{port}{end}") for host in hosts for end in ("", "/")}
        names |= {
            own(f"host: localhost, port: {port}, speed: 2"),
            own(f"url: '127.1:{port}'", "a.B"),
        }
        assert len(names) == 1
        assert not names & {served(f"127.0.0.2:{port}"), served(f"127.0.0.1:{port - 1}")}
    (tmp_path / "link").symlink_to(tmp_path / "tty")
    assert own(f"device: {tmp_path}/link") == own(f"device: {tmp_path}/tty")
    assert own("a: 1, b: 2") == own("b: 2, a: 1") != own("a: 1, b: 3")
    assert own("robot_ip: 127.0.0.2") != own("robot_ip: 127.0.0.3")


def test_a_killed_command_leaves_serls_arm_held_and_free(twin, tmp_path):
    tests = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with open_bench("serl_http", twin) as bench, open_bench("custom", twin) as other:
        words = [sys.executable, "-c", COMMANDER, *bench.words]
        first = Process(words, tmp_path / "log", env=os.environ | tests)
        with first.popen:
            try:
                first.type("arm", "Pushing.")
                with pytest.raises(InputError, match="another robot-rl command"), bench.open():
                    pass
                with other.open() as beside:
                    assert beside.read().fault is None
                sent, pose = bench.count_targets(), bench.pose()
                assert bench.robot.targets[-1].distance_to(pose)[0] > 0.01
            finally:
                first.popen.kill()
        wait_for(lambda: bench.count_targets() > sent)
        assert bench.robot.targets[-1].distance_to(pose)[0] < 1e-6
        with bench.open() as arm:
            assert arm.read().fault is None


@pytest.mark.slow
def test_train_asks_at_its_terminal_and_ends_if_that_closes(twin, tiny_run, tmp_path):
    with open_bench("serl_http", twin) as bench:
        words = "train", f"run={tiny_run}", *bench.words, *BOX, "operator=none", "steps=1000"
        train = Process([*COMMAND, *words], tmp_path / "log")
        try:
            train.says("type `arm`")
            assert bench.count_targets() == 0
            train.type("arm", "Armed.")
            wait_for(lambda: bench.count_targets() > 10 or train.has_died())
            train.type("", "Disarmed: the operator paused")
            sent = bench.count_targets()
            train.popen.stdin.close()
            assert train.popen.wait(DEADLINE_S) == 2 and "no terminal" in train.said
            assert bench.count_targets() == sent and "Traceback" not in train.said
        finally:
            train.stop()


def test_a_camera_that_the_task_lacks_is_an_overview_which_nothing_waits_for(
    twin, tmp_path, monkeypatch
):
    monkeypatch.setattr(plugins, "folders", [str(Path(__file__).parents[1])])
    custom = f"{{_target_: freezing_camera.FreezingCamera, switch: '{tmp_path / 'never'}'}}"
    cameras = [
        *(f"rig.cameras.{n}={{driver: custom, stale_s: 30, custom: {custom}}}" for n in "ab"),
        f"rig.cameras.unplugged={{driver: opencv, source: '{tmp_path / 'absent'}'}}",
        "rig.cameras.unnamed={driver: realsense}",
    ]
    with (
        open_bench("custom", twin) as bench,
        open_rig(
            settings(*bench.words[:2], *BOX, *cameras, "task.cameras=[a]"), is_watched=True
        ) as rig,
    ):
        assert ([*rig.cameras], [*rig.overviews]) == (["a"], ["b", "unplugged"])
        rig.overviews["b"].recover()
        assert rig.overviews["b"].read().pixels.shape == (320, 320, 3)
        with pytest.raises(Interrupted):
            rig.overviews["unplugged"].read()
