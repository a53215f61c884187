"""No setting is dropped in silence, and a name chooses."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from builders import settings
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parsed(line, **files):
    for name, text in files.items():
        Path(f"{name}.yaml").write_text(text)
    return parse(["doctor", *shlex.split(line)]).settings


def test_every_config_file_counts_and_later_ones_win():
    found = parsed(
        "--config a.yaml --config b.yaml",
        a="seed: 1\ntask: {limits: {force_n: 30}}\nagent: {critics: 5}",
        b="seed: 2\nagent: redq",
    )
    assert (found.seed, found.task.limits.force_n) == (2, 30)
    assert (found.agent.critics, found.agent.updates_per_step) == (5, 20)


@pytest.mark.parametrize("line", ["rig=a.yaml", "task=a.yaml", "--config a.yaml"])
def test_a_file_counts_whole_however_it_is_given(line):
    text = (
        "task: {limits: {force_n: 40}}\nseed: 3\nrig: {name: serl_http, limits: {speed_m_s: 0.05}}"
    )
    found = parsed(line, a=text)
    assert (found.task.limits.force_n, found.seed, found.rig.limits.speed_m_s) == (40, 3, 0.05)


def test_a_rig_file_adds_to_a_task_but_may_not_contradict_its_file():
    cell = "rig: {name: twin}\ntask: {limits: {force_n: 40}}"
    found = parsed("task=cable_route rig=b.yaml", b=cell).task
    assert (found.scene.name, found.limits.force_n) == ("cable_route", 40)
    with pytest.raises(InputError, match=r"a\.yaml and b\.yaml give task\.limits\.force_n differ"):
        parsed("task=a.yaml rig=b.yaml", a="task: {limits: {force_n: 50}}")


def test_a_section_for_another_rig_is_left_out_with_a_message(capsys):
    found = parsed("task=a.yaml rig=twin", a="task: {max_steps: 7}\nrig: {name: serl_http}")
    assert (found.task.max_steps, found.rig.real) == (7, False)
    assert "a.yaml: its section `rig:` is for serl_http, and is left out" in capsys.readouterr().err


def test_a_key_given_twice_on_the_line_is_not_passed_over(capsys):
    assert parsed("seed=1 seed=2").seed == 2
    assert "seed= is given twice" in capsys.readouterr().err
    with pytest.raises(InputError, match="task= is given twice"):
        parsed("task=a.yaml task=pcb_insert", a="task: {max_steps: 7}")


def test_naming_what_a_run_has_keeps_its_keys():
    call = parse(["record", "run=r", "rig=ros2_twin", "rig.bridge.limits.speed_m_s=0.05"])
    call.run.remember(call.settings)
    assert parsed("run=r rig=ros2_twin").rig.bridge.limits.speed_m_s == 0.05
    assert parsed("run=r rig=a.yaml", a="rig: {name: ros2_twin}").rig.bridge.limits.speed_m_s > 0.05
    call = parse(["record", "run=sim", "rig.home_every_episodes=7"])
    call.run.remember(call.settings)
    assert parsed("run=sim rig=twin").rig.home_every_episodes == 7


@pytest.mark.parametrize(
    ("group", "name"),
    [("agent", "bc"), ("task", "usb_pick_insert"), ("rig", "serl_http"), ("operator", "gamepad")],
)
def test_a_name_chooses(group, name):
    wanted = settings(f"{group}={name}")
    assert parsed(f"{group}.name={name}") == wanted
    assert parsed("--config a.yaml", a=f"{group}: {{name: {name}}}") == wanted
    assert parsed(f"{group}=a.yaml") == wanted


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("agent.name=ppo", "unknown agent.name 'ppo'"),
        ("rig.name=custom", "rig.arm is missing"),
        ("rig.name=my_cell", "unknown rig.name 'my_cell'"),
        ("agent=rlpd agent.name=bc", "contradict each other"),
        ("task.limits.force_n=37,5", "with a point, not a comma"),
        ("task.reset.spread_m=[0,02,0,02,0,02]", "with a point, not a comma"),
    ],
)
def test_a_line_that_cannot_mean_what_it_says_is_refused(line, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        parsed(line)


@pytest.mark.parametrize(
    "text",
    [
        "task.limits.force_n: 40",
        "task:\n  limits.force_n: 40",
        "task.limits:\n  force_n: 40\ntask:\n  max_steps: 100",
    ],
)
def test_a_dotted_key_works_in_a_file(text):
    assert parsed("--config a.yaml", a=text) == settings("task.limits.force_n=40")


def test_names_that_the_user_chooses_keep_their_dots():
    text = "imported: {cameras: {wrist_front: a.b}, fields: {x.y: zeros}}"
    assert parsed("--config a.yaml", a=text).imported.fields == {"x.y": "zeros"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task: {limits: {force_n: 37,5}}", "line 1: a comma has cut '5' off a number"),
        ("task:\n  limits:\n    force_n: 37,5", "with a point, not a comma"),
        ("task.max_steps: 5\ntask: {max_steps: 6}", "task.max_steps is given twice"),
        ("name: mine\nstep_m: 0.01", "belong under `task:`. Or give the file as task=FILE"),
    ],
)
def test_a_slip_in_a_file_is_named(text, cause):
    with pytest.raises(InputError, match=rf"a\.yaml.*{re.escape(cause)}"):
        parsed("--config a.yaml", a=text)


@pytest.mark.parametrize(
    "template", ["task/pcb_insert", "task/peg_insert", "task/handover", "rig/fr3", "agent/bc"]
)
def test_a_copy_of_a_packaged_file_is_a_template(template):
    group, name = template.split("/")
    shutil.copy(CONFIGS / f"{template}.yaml", "mine.yaml")
    wanted = getattr(settings(f"{group}={name}"), group)
    assert getattr(parsed(f"{group}=mine.yaml"), group) == wanted
    text = Path("mine.yaml").read_text().replace(f"\nname: {name}", "\nname: mine")
    renamed = getattr(parsed(f"{group}=b.yaml", b=text), group)
    assert vars(renamed) == vars(wanted) | {"name": "mine"}


def test_a_suggested_command_can_be_pasted():
    with pytest.raises(InputError, match=re.escape("`robot-rl record run='my runs/a'`")):
        parse(["train", "run=my runs/a"])
