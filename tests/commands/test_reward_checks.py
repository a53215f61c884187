"""A reward that cannot tell success from failure is refused."""

import re

import numpy as np
import pytest

from builders import settings
from robot_rl.cli.arguments import parse
from robot_rl.commands.checks.reward import require_telling_reward
from robot_rl.core.errors import InputError
from robot_rl.reward_classifiers.task_reward import TaskReward
from robot_rl.settings.packaged import choices
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema.reward import RewardSettings


def condition(text):
    return f"task.reward.conditions=[{{{text}}}]"


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (condition("field:tool_position_m,axis:z,high:85"), "in metres, not millimetres"),
        (condition("field:tool_position_m,axis:z,low:0.05,high:8.5"), "in metres"),
        (condition("field:tool_position_m,axis:z,high:0.85"), "always holds"),
        (condition("field:position_m,axis:z,low:-1,high:1"), "always holds"),
        (condition("field:position_m,axis:z,low:1.5"), "never holds"),
        (condition("field:rotation_rad,axis:z,high:5"), "in radians, not degrees"),
        (condition("field:rotation_rad,axis:z,low:-2,high:2"), "in radians, not degrees"),
        (condition("field:force_n,axis:z,low:90"), "never holds"),
        (condition("field:tool_position_m,axis:z,high:0.15"), "already holds at"),
        ("classifier.condition={field:tool_position_m,axis:z,high:60}", "in metres"),
        ("task.reward.stages=[{conditions:[{field:position_m,axis:z,low:-20}]}]", "in metres"),
        ("task.reward.pose={position_m:[0.5,0,0.06],within_m:[0.1,0.1,0.1]}", "already holds at"),
        (
            "task.reward.pose={position_m:[0.5,0,0.06],within_m:[0.01,0.01,0.01],"
            "quaternion_xyzw:[0,1,0,0]}",
            "pose.quaternion_xyzw is turned further",
        ),
    ],
)
def test_a_criterion_in_the_wrong_units_is_refused(key, cause, tmp_path):
    alone = ["task.reward.classifier=false"] * ("stages" not in key and key[:4] == "task")
    with pytest.raises(InputError, match=re.escape(cause)):
        parse(["record", f"run={tmp_path}", key, *alone])


@pytest.mark.parametrize(
    "task", [name for name in choices("task") if name not in ("gym", "cube_lift")]
)
def test_the_packaged_rewards_pass(task):
    assert require_telling_reward(settings(f"task={task}")) is None


class Answers:
    queue = iter(())

    def succeeded(self, observation):
        return next(self.queue)


def reward_that_answers(*answers):
    Answers.queue = iter(answers)
    custom = Plugin(_target_=f"{__name__}.Answers")
    return TaskReward(RewardSettings(classifier=False, custom=custom), None)


@pytest.mark.parametrize("answer", [float("nan"), 0.01, -1, "no", None, [True, False], np.ones(3)])
def test_a_custom_reward_must_answer_true_or_false(answer):
    with pytest.raises(InputError, match=r"task\.reward\.custom: succeeded.. must return True or"):
        reward_that_answers(answer).succeeded(None)


def test_true_and_false_may_be_numpys_or_numbers():
    answers = False, np.True_, 0, 1.0, np.array([True]), np.float32(0)
    reward = reward_that_answers(*answers)
    assert [reward.succeeded(None) for _ in answers] == [False, True, False, True, True, False]


def test_a_reward_that_holds_from_the_start_is_refused():
    with pytest.raises(InputError, match="holds at the very first step"):
        reward_that_answers(True).succeeded(None)
