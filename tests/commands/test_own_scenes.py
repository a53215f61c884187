"""A user's scene: previewed, used as a Gymnasium environment, and refused for its mistakes."""

import shutil
import uuid
from pathlib import Path

import cv2
import pytest
from gymnasium.utils.env_checker import check_env

import robot_rl
from builders import in_process
from robot_rl.core.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"


def edited(folder, old="", new=""):
    """The example's task file, beside a changed copy of its scene."""
    source, module = EXAMPLES / "pick_and_place", f"scene_{uuid.uuid4().hex}"
    code = (source / "pick_scene.py").read_text()
    assert old in code
    (folder / f"{module}.py").write_text(code.replace(old, new))
    task = (source / "pick.yaml").read_text().replace("pick_scene", module)
    (folder / "pick.yaml").write_text(task)
    return f"task={folder / 'pick.yaml'}"


def test_the_preview_has_the_workspace_the_cameras_other_starts_and_a_video(tmp_path):
    result = in_process("preview", edited(tmp_path), f"to={tmp_path}", "episodes=1")
    assert (result["successes"], result["failures"], len(result["files"])) == (1, [], 5)
    blue, green, red = cv2.split(cv2.imread(tmp_path / "overview.png").astype(int))
    assert ((red > blue + 90) & (green > blue + 70)).sum() > 300  # The box is yellow.
    assert cv2.imread(tmp_path / "camera_side.png").shape == (64, 64, 3)
    assert cv2.VideoCapture(tmp_path / "operator.mp4").get(cv2.CAP_PROP_FRAME_COUNT) > 20


@pytest.mark.parametrize(
    ("old", "new", "key", "cause"),
    [
        ("> 0.6", "> 2", "task.max_steps=90", "succeeded() stayed false"),
        ("", "", "task.max_steps=8", "still moving"),
        ("", "", "task.axes=[x,y]", "lacks an axis"),
    ],
)
def test_the_preview_says_why_the_operator_fails(tmp_path, monkeypatch, old, new, key, cause):
    monkeypatch.setattr("robot_rl.commands.preview._FILMED", 0)
    monkeypatch.setattr("robot_rl.commands.preview._STARTS", 1)
    keys = edited(tmp_path, old, new), key, f"to={tmp_path}", "episodes=1"
    (failure,) = in_process("preview", *keys)["failures"]
    assert cause in failure["cause"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return self._is_on_plate() and", "return True or", "solved at reset"),
        ("[0.55, 0, TOP_M]", "[0.68, 0, TOP_M]", "a waypoint is outside the workspace: x = 0.6"),
        (
            'self.part("plate").position_m, 0)',
            'self.part("dish"), 0)',
            r"line \d+, in next_move.*dish",
        ),
        ("size=[HALF_M] * 3", "size=[0] * 3", "size"),
        ("robot_rl.Move(aim, closed)", "aim", "`closed` for each of 1 gripper"),
        ("def next_move", "def next_pose", "a next_move"),
    ],
)
def test_a_mistake_is_named_with_its_file_before_anything_is_recorded(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=rf"(?s)scene_\w+\.py.*{cause}"):
        in_process("record", f"run={tmp_path / 'run'}", edited(tmp_path, old, new))
    assert not list(tmp_path.glob("run/episodes/*"))


def test_a_scene_can_have_two_arms(tmp_path):
    name = "robot_rl.envs.sim.scenes.handover.HandoverScene"  # It uses only what users can.
    keys = f"task.scene.custom._target_={name}", "task.image_size_px=32"
    assert in_process("record", f"run={tmp_path}", "task=handover", "episodes=1", *keys)[
        "successes"
    ]
    with pytest.raises(InputError, match="second_base"):
        in_process("preview", "task=usb_pick_insert", *keys)


@pytest.mark.filterwarnings("error")
def test_a_task_file_is_a_gymnasium_environment(tmp_path):
    folder = shutil.copytree(EXAMPLES / "pick_and_place", tmp_path / "mine")
    env = robot_rl.make_env(folder / "pick.yaml", "task.axes=[x,z]", render_mode="rgb_array")
    assert env.action_space.shape == (3,)
    check_env(env.unwrapped)
