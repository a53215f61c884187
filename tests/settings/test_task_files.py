"""A task file that cannot work is refused by name and key, before anything is opened."""

import pytest

from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError

SECOND_ARM = """second_arm:
    reset: {position_m: [0.5, 0, 0.1], quaternion_xyzw: [1, 0, 0, 0], spread_m: [0, 0, 0]}
    limits: {low_m: [0.4, -0.1, 0.05], high_m: [0.6, 0.1, 0.2], rotation_rad: [0.1, 0.1, 0.1],
      leash_m: 0.03, leash_rad: 0.2, force_n: 60}"""
REAL = ("rig=fr3", "operator=keyboard")


def script(steps):
    return f"reset: {{script: [{steps}]}}"


@pytest.mark.parametrize(
    ("section", "keys", "named"),
    [
        (
            script("{do: retract}, {do: move, to_m: [0.5, 0.3, 0.1]}"),
            (),
            "script[1] ends at y = 0.3",
        ),
        (
            script("{do: move, to_m: [0.5, 0, 0.16]}, {do: move_by, by_m: [0, 0, 0.05]}"),
            (),
            "[1] ends",
        ),
        (
            script("{do: move, to_m: [0.57, 0, 0.1]}, {do: random_offset, spread_m: [0.02, 0, 0]}"),
            (),
            "x = 0.57 ± 0.02 m, outside task.limits",
        ),
        (script("{do: mvoe}"), (), "task.reset.script[0].do 'mvoe'. Did you mean 'move'?"),
        (script("{do: move}"), (), "task.reset.script[0] (move) needs to_m"),
        (script("{do: wait, time_s: 1, until_n: 3}"), (), "script[0].until_n is not for wait"),
        (script("{do: open}"), (), "script[0] needs a gripper, and task.gripper is false"),
        (script("{do: retract, arm: second}"), (), "there is no task.second_arm"),
        (
            script("{do: guarded_move, by_m: [0, 0, -0.02], until_n: 80}"),
            (),
            "until_n must be below",
        ),
        ("reset: {waypoints: [[0.9, 0, 0.1, 1, 0, 0, 0]]}", (), "task.reset.waypoints[0] is at x"),
        ("cameras: [side]", (), "task.cameras needs 'side', and the simulator has only"),
        ("cameras: [side]", REAL, "task.cameras needs 'side', and rig.cameras has only"),
        ("gripper: true", (), "task.gripper needs a gripper"),
        ("gripper: true", (*REAL, "rig.ros.gripper=null"), "rig.ros.gripper is null"),
        (SECOND_ARM, (), "task.second_arm does not fit"),
        (SECOND_ARM, REAL, "task.second_arm needs rig.second_arm"),
        ("backward: {position_m: [0.7, 0, 0.1]}", (), "task.backward starts at x"),
        ("reward: {classifier: false}", (), "task.reward needs at least one"),
        ("reward: {conditions: [{field: force_n, low: 3}]}", (), "conditions[0]: force_n needs an"),
        ("reward: {conditions: [{field: gripper_opening, low: 18}]}", (), "runs from 0 to 1"),
        ("reward: {conditions: [{field: tool_position_m, axis: z, low: 5}]}", (), "never hold"),
        ("reward: {stages: [{pay: 0.5}]}", (), "task.reward.stages[0] needs"),
        (
            "reward: {pose: {position_m: [0.5, 0, 0.01], within_m: [0.01, 0.01, 0.01]}}",
            (),
            "task.reward.pose is at z",
        ),
    ],
)
@pytest.mark.parametrize("given_as", ["task=", "--config="])
def test_it_is_refused(tmp_path, section, keys, named, given_as):
    file = tmp_path / "my task.yaml"
    file.write_text(f"task:\n  {section}\n")
    with pytest.raises(InputError) as refusal:
        parse(["record", f"run={tmp_path / 'run'}", f"{given_as}{file}", *keys])
    assert str(refusal.value).startswith(f"{file}: ") and named in str(refusal.value)


CELL = """task:
  name: clé
  step_m: 0.001
  limits: {force_n: 70.0}
rig:
  name: serl_http
  server: {timeout_s: 2.0}
  cameras:
    wrist_front: {source: "001234"}
"""


def from_cell(path):
    found = parse(["doctor", f"task={path}", f"rig={path}"]).settings
    return found.task, found.rig


def test_task_and_rig_files_as_people_save_them_equal_a_clean_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "clean.yaml").write_text(CELL, "utf-8")
    typed = CELL.replace("0.001", "1e-3").replace(".0}", "}").replace('"', "").replace("\n", "\r\n")
    (tmp_path / "ma cellule é.yaml").write_bytes(typed.encode("utf-8-sig"))
    task, rig = from_cell("~/ma cellule é.yaml")
    assert (task, rig) == from_cell(tmp_path / "clean.yaml")
    assert (task.step_m, rig.cameras["wrist_front"].source) == (0.001, "001234")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("  server", "\tserver", "line 7: use spaces"),
        ("  server", "  name: fr3\n  server", "the key 'name' is repeated"),
        ("timeout_s", "timeuot_s", "Did you mean 'rig.server.timeout_s'"),
        ("step_m: 0.001", "step_m: 20", "task.step_m .* metres, not millimetres"),
        ("step_m: 0.001", "step_rad: 6", "task.step_rad .* radians, not degrees"),
        ("step_m: 0.001", "reset: {quaternion_xyzw: [1, 1, 0, 0]}", "xyzw must have length 1"),
        ("server: {timeout_s: 2.0}", "limits: {high_m: [700, 300, 600]}", "high_m.* millimetres"),
        ("serl_http", "my_cell", "rig.name must be the rig to start from"),
    ],
)
def test_a_slip_in_either_names_the_file_the_key_and_the_cause(tmp_path, old, new, named):
    (tmp_path / "cell.yaml").write_text(CELL.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=rf"cell\.yaml.*{named}"):
        from_cell(tmp_path / "cell.yaml")
