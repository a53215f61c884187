"""The robot environment, its resets, and the simulator with its scenes and scripted operators.

Importing this package registers each task with Gymnasium, as `RobotRL/PegInsert-v0` and so on.
"""

from typing import get_args

import gymnasium

from robot_rl.settings.schema.task import SceneName

for _task in get_args(SceneName):
    _name = f"RobotRL/{_task.title().replace('_', '')}-v0"
    gymnasium.register(_name, entry_point="robot_rl.envs.registration:make", kwargs={"task": _task})
