import functools

import numpy as np
import pytest

from builders import settings
from desk import Desk
from robot_rl.commands.task_draft import TaskDraft, file_to_teach
from robot_rl.commands.teach import Lesson
from robot_rl.core.errors import InputError, Stopped
from robot_rl.core.geometry import Pose


def at(*position_m):
    return Pose.from_array([*position_m, 1, 0, 0, 0])


@pytest.mark.parametrize("name", ["1e3", "007", "no", "${oc.env:HOME}", "a: b # c", "螺丝 é", "~"])
def test_a_saved_task_reads_back_the_same_and_the_old_file_is_kept(tmp_path, name):
    draft = TaskDraft(settings(), file := tmp_path / "task.yaml")
    file.write_text("# mine")
    for what, pose in (
        ("corner", at(0.6, -0.1, 0.3)),
        ("corner", at(0.4, 0.1, 0.05)),
        ("start", at(0.5, 1e-7, 0.2)),
        ("waypoint", at(0.45, 0, 0.25)),
    ):
        draft.capture(what, pose)
    draft.set("name", name)
    draft.set("reset.spread_m", 1e-5, index=1)
    draft.crop("wrist_back", [0.1, 0.2, 0.5, 0.5])
    draft.save()
    task = settings(f"task={file}").task
    assert task == draft.task() and task.name == name
    assert (task.limits.low_m, task.limits.high_m) == ((0.4, -0.1, 0.05), (0.6, 0.1, 0.3))
    assert (tmp_path / "task.yaml~").read_text() == "# mine"


def test_a_task_beyond_the_cell_is_not_saved_but_is_not_lost(tmp_path):
    draft = TaskDraft(settings("rig=fr3"), tmp_path / "task.yaml")
    draft.set("max_steps", 150)
    draft.set("limits.high_m", 0.9, index=0)
    draft.crop("wrist_back", [0, 0, 0.5, 0.5])
    with pytest.raises(InputError, match=r"beyond the cell's rig\.bridge\.limits\.high_m"):
        draft.save()
    draft.rescue()
    assert [path.name for path in tmp_path.iterdir()] == ["task.unsaved.yaml"]
    task = settings(f"task={tmp_path / 'task.unsaved.yaml'}").task
    assert (task.max_steps, task.limits.high_m[0], len(task.crops)) == (150, 0.58, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nmae: x", "unknown key 'nmae'"),
        ("seed: 1", "has no section `task:`"),
        ("format_version: 2\ntask: {}", "Upgrade robot-rl"),
        ("task: {reset: {position_m: [500, 0, 135]}}", r"position_m\[0\] must be"),
    ],
)
def test_a_bad_task_file_is_named(tmp_path, text, cause):
    (file := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml.*{cause}"):
        settings(f"task={file}")


def test_only_the_file_that_is_being_taught_may_be_replaced(tmp_path):
    (file := tmp_path / "mine.yaml").touch()
    assert file_to_teach(None, str(file)) == file
    with pytest.raises(InputError, match="exists"):
        file_to_teach(str(file), "peg_insert")
    with pytest.raises(InputError, match="not a folder"):
        file_to_teach(str(file / "task.yaml"), None)


@pytest.mark.parametrize("cancel", [None, "KeyU", "Space"])
def test_the_preview_is_slow_and_a_push_or_a_pause_cancels_it(tmp_path, cancel):
    desk = Desk().start()
    desk.arm.pose, desk.arm.targets = at(0.45, 0.05, 0.06), []
    order = functools.partial(desk.seat.hear, "page")
    interruption = [lambda: desk.tap(cancel), lambda: desk.tap("Enter")] if cancel else []
    desk.script = [lambda: order({"do": "preview"}), *[None] * 5, *interruption, *[None] * 60]
    desk.script.append(lambda: order({"do": "stop"}))
    lesson = Lesson(desk.settings, TaskDraft(settings(), tmp_path / "task.yaml"))
    desk.on_command = lesson.on_command
    with pytest.raises(Stopped):
        lesson.run(desk.session)
    path_m = np.array([target.position_m for target in desk.arm.targets])
    assert np.linalg.norm(np.diff(path_m, axis=0), axis=1).max() == pytest.approx(0.003)
    assert path_m[-1, 2] == pytest.approx(0.075) if cancel else path_m[-1, 2] > 0.11


def test_the_places_of_a_script_and_a_reward_move_with_the_start(tmp_path):
    draft = TaskDraft(settings("task=usb_pick_insert"), tmp_path / "task.yaml")
    for what, place_m in (
        ("start", [0.45, 0.17, 0.2]),
        ("corner", [0.39, 0.1, 0.13]),
        ("corner", [0.57, 0.3, 0.25]),
    ):
        draft.capture(what, Pose.from_array([*place_m, 1, 0, 0, 0]))
    task = draft.task()
    assert task.reset.script[1].to_m == (0.45, 0.17, 0.156)
    assert task.reward.stages[0].conditions[-1].low == 0.148


def test_jogging_keeps_to_the_tasks_axes(tmp_path):
    desk = Desk("task.axes=[x,z]").start()
    start = desk.arm.pose
    desk.script = [lambda: desk.keys("KeyW", "KeyA", "KeyU"), *[None] * 3]
    desk.script.append(lambda: desk.seat.hear("page", {"do": "stop"}))
    with pytest.raises(Stopped):
        Lesson(desk.settings, TaskDraft(desk.settings, tmp_path / "task.yaml")).run(desk.session)
    moved = start.offset_to(desk.arm.pose)
    assert moved[0] > 0.01 and moved[1:] == pytest.approx(0, abs=1e-9)
