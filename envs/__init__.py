"""The robot environment, and the twin's scenes and scripted operators.

Importing this package registers `RobotRL/PegInsert-v0` with Gymnasium.
"""

import gymnasium

gymnasium.register(
    "RobotRL/PegInsert-v0", entry_point="robot_rl.cli.gym_env:make", kwargs={"task": "peg_insert"}
)
