import functools
import re

import pytest

from builders import settings
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.compose import compose, composed, settings_from
from robot_rl.settings.layers import GROUPS
from robot_rl.settings.packaged import choices
from robot_rl.settings.trees import as_tree

CLEAN = "# Réglages\nseed: 10\ntask:\n  name: ${é}\nagent:\n  learning_rate: 0.001\n"


@pytest.mark.parametrize(("group", "name"), [(g, n) for g in GROUPS for n in choices(g)])
def test_every_packaged_config_loads(group, name):
    needed = {"gym": {"task.id": "Pendulum-v1"}, "custom": {"rig.arm._target_": "builders.FakeArm"}}
    needed["franka"] = {"rig.franka.host": "172.16.0.2"}
    needed["lerobot"] = {
        "rig.lerobot": "{robot: {type: so101_follower}, urdf: so101, units: degrees}"
    }
    needed["leader"] = {"rig": "so101_twin", "operator.leader.teleop.type": "so101_leader"}
    chosen = composed({group: name} | needed.get(name, {})).settings
    assert getattr(chosen, group).name == name


def test_the_line_beats_the_file_which_beats_the_group(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("seed: 1\nagent: {critics: 5, n_step: 2}")
    chosen = compose({"agent.n_step": "4", "agent": "redq"}, file)
    agent = chosen.agent
    assert (chosen.seed, agent.updates_per_step, agent.critics, agent.n_step) == (1, 20, 5, 4)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.001", "1e-3").replace("10", "010").encode(),
        CLEAN.replace("0.001", "'0.001'").replace("10", '"10"').encode(),
        f"---\n{CLEAN}\n\n".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (file := tmp_path / "mine.yaml").write_bytes(content)
    read = compose({}, file)
    assert (read.seed, read.agent.learning_rate, read.task.name) == (10, 0.001, "${é}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agent:\n\tcritics: 3", "line 2: use spaces, not tabs"),
        ("seed: 1\nseed: 2", "line 2: the key 'seed' is repeated"),
        ("agent: {critic: 3}", "Did you mean 'agent.critics'?"),
        ("- seed", "must hold keys and values"),
        ("seed: yes", "seed must be a whole number"),
        ("robot_minutes: true", "robot_minutes must be a number, not True"),
        ("robot_minutes: .inf", "robot_minutes must be a number"),
        ("task: {gripper: 1}", "task.gripper must be true or false"),
        ("task: {name: 1.50}", "task.name must be text"),
        ("task: {cameras: []}", "task.cameras must be a list with something in it"),
        ("task: {limits: 3}", "task.limits must be a section with keys low_m, high_m"),
        ("task: {reset: {script: [{doo: open}]}}", "Did you mean 'task.reset.script[0].do'?"),
        ("guide: {policy: mine.Push}", "guide.policy must be a section, such as {_target_"),
        ("agent:\n\xa0\xa0critics: 3", "line 2: use plain spaces, not non-breaking ones"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (file := tmp_path / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(InputError, match=re.escape(cause)):
        compose({}, file)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seed=1.5", "seed must be a whole number"),
        ("seed=1,2", "several values"),
        ("robot_minutes=nan", "must be a number"),
        ("robot_minutes=1 steps=5", "not both"),
        ("pace=realtme", "Did you mean 'realtime'?"),
        ("task.step_m=20", "at most 0.2"),
        ("task.reset.position_m=[0.5,0]", "must hold 3 values"),
        ("task.reset.position_m=[0.5,0,0.3]", "outside task.limits"),
        (
            "rig.impedance.error_clip_m=0.05 task.limits.leash_m=0.04",
            "any contact would trip task.limits.force_n",
        ),
        ("agent.target_critics=3", "cannot exceed agent.critics"),
        ("rig.real=true", "needs a rig on ROS 2"),
        ("rig=fr3 rig.ros.franka.collision.force_n=25", "light contact would trip a reflex"),
        ("rig=fr3 rig.reset_gains.error_clip_m=0.03", "rig.reset_gains pushes with 90 N"),
        ("rig=fr3 rig.ros.controller.gains.stifness_n_m=[k]", "Did you mean 'stiffness_n_m'?"),
        ("rig=fr3 rig.cameras.side.source=0", "rig.cameras.side.driver is missing"),
        ("rig=fr3 rig.cameras.side.sorce=1", "Did you mean 'rig.cameras.NAME.source'?"),
        ("rig=fr3 rig.ros.network.namespace=left-arm", "is not a ROS name"),
        ("rig=fr3 rig.ros.franka.homing.speed_rad_s=2", "at most 0.5"),
        ("rig=fr3 rig.ros.state.pose_topic=a//b", "rig.ros.state.pose_topic 'a//b' is not"),
        ("rig=fr3 task.control_hz=5", "watchdog_s must be at least"),
        ("rig=ur rig.bridge.limits.leash_m=0.05", "clips no error"),
        ("classifier.confirm_frames=9", "no demonstration would pass"),
    ],
)
def test_a_bad_value_is_refused(line, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        settings(*line.split())


@pytest.mark.parametrize("name", ["007", "1e3", "a b", "x=1,y=[2]", "${seed}", "läuft"])
def test_a_run_keeps_its_name_and_remembers_its_settings(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    first = parse(["record", f"run={name}", "seed=7", f"task.name={name}", "steps=5"])
    first.run.remember(first.settings)
    assert (tmp_path / name / "config.yaml").exists() and first.settings.task.name == name
    assert parse(["train", f"run={name}"]).settings == first.settings
    assert parse(["train", f"run={name}", "robot_minutes=2"]).settings.budget_steps == 1200


@pytest.mark.parametrize("serial", ["012345678901", "0123", "130322273474"])
def test_a_serial_number_stays_as_it_was_written(tmp_path, serial):
    (file := tmp_path / "cell.yaml").write_text(
        f"rig:\n  cameras:\n    wrist_front:\n      source: {serial}\n"
    )
    call = parse(
        ["doctor", "rig=fr3", f"rig.cameras.wrist_back.source={serial}", f"--config={file}"]
    )
    assert [camera.source for camera in call.settings.rig.cameras.values()] == [serial, serial]
    (run := RunDirectory(tmp_path / "run")).remember(call.settings)
    assert parse(["doctor", f"run={run.path}"]).settings == call.settings


def test_a_key_that_a_stored_run_lacks_gets_its_default_only_if_it_is_optional():
    stored = as_tree(settings("agent=hil_serl", "rig=fr3"))
    del stored["guide"], stored["agent"]["gripper"], stored["rig"]["cameras"]["wrist_back"]["fps"]
    found, usual = settings_from(stored), settings("agent=rlpd", "rig=fr3")
    assert (found.guide, found.agent.gripper) == (usual.guide, usual.agent.gripper)
    assert found.rig == usual.rig
    del stored["task"]["limits"]["force_n"]
    with pytest.raises(InputError, match=r"task\.limits\.force_n is missing"):
        settings_from(stored)


def test_the_simulator_on_ros_differs_from_the_fr3_only_in_where_it_is_and_what_it_may_do():
    twin, fr3 = (as_tree(settings(f"rig={name}").rig) for name in ("ros2_twin", "fr3"))
    for key in (
        "name",
        "real",
        "cameras",
        "home_every_episodes",
        "second_arm",
        "wrench_limits",
        "impedance.rate_hz",
        "bridge.address",
        "ros.network",
        "ros.franka.auto_recover",
    ):
        *path, last = key.split(".")
        ours, theirs = (functools.reduce(dict.get, path, rig).pop(last) for rig in (twin, fr3))
        assert ours != theirs
    assert twin == fr3
