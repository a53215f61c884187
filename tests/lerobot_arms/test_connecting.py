import gc
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from lerobot.motors import SerialMotorsBus

from builders import COMMAND, DEADLINE_S, Process, in_process, settings, wait_for
from direct_rigs import CAMERAS
from feetech import DROPS, GOAL, GOALS, MIN_LIMIT, PRESENT
from robot_rl.controllers import lerobot as our_package
from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.envs.factory import open_rig
from robot_rl.rollout.labelling import NoReward
from robot_rl.rollout.loop import run_episode

URDF = Path(our_package.__file__).with_name("so101.urdf")
TASK = "task=cube_lift", "task.cameras=[wrist_front]", *CAMERAS
PLUGIN = """
from dataclasses import dataclass

import numpy as np
from lerobot.robots import Robot, RobotConfig

JOINTS = dict(zip([f"j{n}.pos" for n in range(5)], [0, -0.2, 0.34, 1.43, 0.05]))


@RobotConfig.register_subclass("theirs")
@dataclass
class TheirsConfig(RobotConfig):
    pass


class Theirs(Robot):
    config_class, name, is_connected, is_calibrated = TheirsConfig, "theirs", False, True
    action_features = dict.fromkeys(JOINTS, float)
    observation_features = action_features | {"top": (48, 64, 3)}
    has_fallen = is_frozen = False
    calibrate = configure = lambda self: None

    def connect(self, calibrate=True):
        Theirs.is_frozen, self.is_connected, self._joints = False, True, JOINTS

    def get_observation(self):
        if not self.is_frozen:
            self._frame = np.random.randint(256, size=(48, 64, 3), dtype=np.uint8)
        return self._joints | {"top": self._frame}

    def send_action(self, action):
        self._joints = action
        return action

    def disconnect(self):
        Theirs.has_fallen = True
"""
THEIRS = (
    "rig=lerobot",
    "rig.lerobot={robot: {type: theirs}, urdf: so101, units: radians, joints: {j0: shoulder_pan, "
    "j1: shoulder_lift, j2: elbow_flex, j3: wrist_flex, j4: wrist_roll}}",
    "task=cube_lift",
    *("task.gripper=false", "task.cameras=[top]"),
    *("task.reward.conditions=null", "task.reset.script=null"),
)


class Still:
    version = 0

    def act(self, observation):
        return np.zeros(3)


@pytest.fixture
def _armed(monkeypatch):
    monkeypatch.setattr(DirectArming, "wait", lambda self: setattr(self, "is_armed", True))
    monkeypatch.setattr(DirectArming, "hears_pause", lambda self: False)


@pytest.fixture
def _plugin(tmp_path, monkeypatch):
    (tmp_path / "lerobot_robot_theirs.py").write_text(PLUGIN)
    (installed := tmp_path / "lerobot_robot_theirs-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: lerobot_robot_theirs\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("rig.lerobot.robot.port=/no/such/port", "Could not connect on port '/no/such/port'"),
        ("rig.lerobot.robot.id=other", "is not calibrated.*other.json.*lerobot-calibrate"),
        ("rig.lerobot.robot.type=so101_folower", "Did you mean 'so101_follower'"),
        ("rig.lerobot.robot.prot=1", "Did you mean 'port'"),
        ("rig.lerobot.robot.use_degrees=false", "needs use_degrees: true"),
        ("rig.lerobot.robot.disable_torque_on_disconnect=true", "would let the arm fall"),
        ("rig.lerobot.units=radians", "units: degrees"),
        ("rig.lerobot.units=null", "units is missing"),
        ("rig.lerobot.urdf=/no/such.urdf", "is no file"),
        (f"rig.lerobot.urdf={__file__}", "is not a valid URDF"),
        ("rig.lerobot.tool_frame=hand", "unknown link"),
        ("rig.lerobot.tool_frame=wrist_link", "URDF does not match the robot"),
        ("rig.lerobot.gripper.joint=claw", "unknown rig.lerobot.gripper.joint"),
        ("rig.lerobot.table_m=0.1", "above the table"),
        ("rig.limits.low_m=[0.1,-0.1,0.1]", "outside rig.limits"),
        ("task.cameras=[top]", "needs 'top', and the robot has no camera"),
    ],
)
def test_a_mistake_is_named_before_any_goal_is_sent(bus, word, cause):
    with pytest.raises(InputError, match=cause), open_rig(settings(*bus.words, *TASK, word)):
        pass
    assert not bus.get(GOALS).any()


def test_motors_with_another_calibration_are_refused_with_no_prompt(bus, monkeypatch):
    bus.set(MIN_LIMIT, 100)
    monkeypatch.setattr("builtins.input", pytest.fail)
    with pytest.raises(InputError, match="not calibrated"), open_rig(settings(*bus.words, *TASK)):
        pass


def test_readings_far_outside_the_urdfs_limits_are_refused(bus, tmp_path):
    (narrow := tmp_path / "narrow.urdf").write_text(URDF.read_text().replace("1.65806", "0.5"))
    chosen = settings(*bus.words, *TASK, f"rig.lerobot.urdf={narrow}")
    with pytest.raises(InputError, match=r"wrist_flex reads 1\.43 rad"), open_rig(chosen):
        pass


@pytest.mark.usefixtures("_armed")
def test_torque_and_grip_last_through_an_error_and_the_next_command(bus):
    chosen = settings(*bus.words, *TASK)
    with pytest.raises(ZeroDivisionError), open_rig(chosen) as rig:
        rig.arm.grip(True)
        raise ZeroDivisionError
    del rig
    gc.collect()
    wait_for(lambda: bus.angles_rad(GOAL)[-1] < 0)
    bus.set(PRESENT, bus.get(PRESENT) + np.array([0, 0, 0, 0, 0, 400]))  # On something wide.
    with open_rig(chosen) as rig:
        rig.arm.recover()
        assert rig.arm.read().gripper.closed
    assert bus.has_torque and not bus.get(DROPS).any() and bus.angles_rad(GOAL)[-1] < 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_torque_lasts_when_a_command_is_ended_in_mid_motion(bus, tmp_path, ending):
    words = *bus.words, *TASK, "rig.stale_s=60"
    script = f"""
from lerobot.motors import SerialMotorsBus
from robot_rl.core.stopping import interrupt_on_signals
from robot_rl.envs.factory import open_rig
from robot_rl.rollout.labelling import NoReward
from robot_rl.settings import compose, plugins
chosen = compose.compose(dict(word.split("=", 1) for word in {words}))
plugins.look_in(chosen.code)
interrupt_on_signals()
SerialMotorsBus.default_timeout = {SerialMotorsBus.default_timeout}
with open_rig(chosen) as rig:
    while True:
        rig.env(NoReward()).reset()
"""
    command = Process([COMMAND[0], "-P", "-c", script], tmp_path / "log")
    command.says("type `arm`")
    command.type("arm")
    wait_for(lambda: bus.get(GOALS)[0] > 25 or command.has_died())
    command.popen.send_signal(ending)
    command.popen.wait(DEADLINE_S)
    assert bus.has_torque and not bus.get(DROPS).any()


@pytest.mark.usefixtures("_armed")
def test_an_unplugged_arm_is_a_fault_that_is_not_stored_and_then_ends_the_command(bus):
    with open_rig(settings(*bus.words, *TASK)) as rig:
        rig.arm.recover()
        bus.close()
        assert "cannot be read" in (fault := rig.arm.read().fault).reason and not fault.terminal
        with pytest.raises(RobotRlError, match="Check its cables"):
            rig.arm.recover()


def test_doctor_checks_the_arm_and_sends_no_goal(bus):
    checks = {each["name"]: each for each in in_process("doctor", *bus.words, *TASK)["checks"]}
    assert checks["arm"]["status"] == "ok" and checks["real-time kernel"]["status"] == "skip"
    assert not bus.get(GOALS).any()


@pytest.mark.usefixtures("_armed", "_plugin")
def test_an_installed_plugin_is_an_arm_with_its_own_names_units_and_camera():
    with open_rig(settings(*THEIRS, "rig.cameras.top={driver: lerobot, stale_s: 5}")) as rig:
        env = rig.env(NoReward())
        before, _ = env.reset()
        after, *_ = env.step(np.array([0, 1, 0]))
        assert after["images"]["top"].shape == (128, 128, 3)
        assert 0.005 < after["tool_poses"][0, 1] - before["tool_poses"][0, 1] < 0.0101
    del rig, env
    gc.collect()
    assert not sys.modules["lerobot_robot_theirs"].Theirs.has_fallen


@pytest.mark.usefixtures("_armed", "_plugin")
def test_the_steps_with_a_frozen_camera_are_not_stored():
    def freeze(steps):
        sys.modules["lerobot_robot_theirs"].Theirs.is_frozen = steps >= 3

    with open_rig(settings(*THEIRS, "rig.cameras.top={driver: lerobot, stale_s: 2}")) as rig:
        env = rig.env(NoReward())
        env.reset()
        episode = run_episode(env, "demo", Still(), after_step=freeze)
    assert episode.end == "fault" and "top is frozen" in episode.fault and episode.steps == 3
