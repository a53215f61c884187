"""The robot environment, and the twin's scenes and scripted operators.

Importing this package registers each task with Gymnasium, as `RobotRL/PegInsert-v0` and so on.
"""

from typing import get_args

import gymnasium

from robot_rl.core.task_settings import SceneName

for _task in get_args(SceneName):
    _name = f"RobotRL/{_task.title().replace('_', '')}-v0"
    gymnasium.register(_name, entry_point="robot_rl.cli.gym_env:make", kwargs={"task": _task})
