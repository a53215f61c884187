"""A real arm moves only in a workspace that the user gave it."""

from pathlib import Path

import pytest

from robot_rl.cli.arguments import parse
from robot_rl.commands.task_draft import TaskDraft
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose

REAL = ["rig=serl_http", "operator=keyboard"]
CELL = ["rig.limits.low_m=[0.25,-0.3,0.03]", "rig.limits.high_m=[0.7,0.3,0.6]"]  # As packaged.
BOX = "low_m: [0.42, -0.08, 0.04], high_m: [0.58, 0.08, 0.17]"  # As peg_insert's.


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def remembered(*words):
    call = parse(["record", "run=r", *words])
    call.run.remember(call.settings)


@pytest.mark.parametrize("given_as", ["task=", "--config="])
@pytest.mark.parametrize(
    ("limits", "missing"),
    [("force_n: 40", "task.limits.low_m or task.limits.high_m"), (BOX[:26], "task.limits.high_m")],
)
def test_a_task_of_the_users_inherits_no_workspace(given_as, limits, missing):
    Path("mine.yaml").write_text(f"task: {{name: mine, limits: {{{limits}}}}}")
    with pytest.raises(InputError, match=f"nobody gave {missing}. The task mine"):
        parse(["record", "run=r", f"{given_as}mine.yaml", *REAL, *CELL])
    remembered(f"{given_as}mine.yaml")  # The simulator accepts it.
    with pytest.raises(InputError, match=f"nobody gave {missing}"):
        parse(["eval", "run=r", *REAL, *CELL])


def test_a_task_file_with_no_name_is_no_packaged_task():
    Path("mine.yaml").write_text("task: {max_steps: 50}")
    with pytest.raises(InputError, match=r"nobody gave task\.limits\.low_m"):
        parse(["record", "run=r", "task=mine.yaml", *REAL, *CELL])
    with pytest.raises(InputError, match=r"nobody gave task\.limits\.low_m"):
        parse(["record", "run=r", "task.reset.position_m=[0.5,0,0.12]", *REAL, *CELL])


def test_a_workspace_that_was_given_is_remembered_even_if_it_equals_a_packaged_one():
    Path("mine.yaml").write_text(f"task: {{name: mine, limits: {{{BOX}}}}}")
    remembered("task=mine.yaml")
    assert parse(["eval", "run=r", *REAL]).settings.rig.real


@pytest.mark.parametrize("command", ["record", "teach"])
def test_a_packaged_task_needs_the_cells_box(command):
    with pytest.raises(InputError, match=r"rig\.limits\.low_m and rig\.limits\.high_m"):
        parse([command, *["run=r"] * (command == "record"), *REAL])
    remembered(*REAL, *CELL)
    assert parse([command, "run=r"]).settings.rig.real
    with pytest.raises(InputError, match=r"rig\.bridge\.limits\.low_m"):
        parse([command, "run=r", "rig=fr3"])


def test_homing_needs_the_cells_box_even_for_a_task_with_its_own():
    Path("mine.yaml").write_text(f"task: {{name: mine, limits: {{{BOX}}}}}")
    words = ["record", "run=r", "task=mine.yaml", "rig=fr3", "operator=keyboard"]
    assert parse(words).settings.rig.real
    with pytest.raises(InputError, match=r"home_every_episodes .* rig\.bridge\.limits\.low_m"):
        parse([*words, "rig.home_every_episodes=50"])
    cell = [key.replace("rig.", "rig.bridge.") for key in CELL]
    assert parse([*words, "rig.home_every_episodes=50", *cell]).settings.rig.real


def test_teach_saves_no_inherited_workspace_and_keeps_the_files_other_sections():
    (file := Path("mine.yaml")).write_text("task: {name: mine}\noperator: keyboard\nseed: 4")
    draft = TaskDraft(parse(["teach", "task=mine.yaml", "rig=serl_http", *CELL]).settings, file)
    draft.set("max_steps", 50)
    with pytest.raises(InputError, match="Capture two corners"):
        draft.save()
    draft.rescue()
    with pytest.raises(InputError, match="nobody gave"):
        parse(["record", "run=r", "task=mine.unsaved.yaml", *REAL, *CELL])
    for corner_m in ([0.4, -0.1, 0.05], [0.6, 0.1, 0.2]):
        draft.capture("corner", Pose.from_array([*corner_m, 1, 0, 0, 0]))
    draft.save()
    found = parse(["record", "run=r", "task=mine.yaml", "rig=serl_http"]).settings
    assert (found.seed, found.operator.name, found.task.max_steps) == (4, "keyboard", 50)
