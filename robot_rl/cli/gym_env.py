"""The entry point behind `gymnasium.make`: a packaged task in the twin."""

from robot_rl.cli.config import compose
from robot_rl.envs.gl import choose_gl_backend
from robot_rl.envs.robot_env import RobotEnv


def make(task: str, render_mode: str | None = None) -> RobotEnv:
    """There is no run here, and so no classifier: the reward is the simulator's truth."""
    settings = compose({"task": task})
    choose_gl_backend()
    from robot_rl.envs.twin import SimulatorJudge, Twin

    twin = Twin(settings.task, settings.rig)
    return twin.env(SimulatorJudge(twin.scene), render_mode)
