"""The entry point behind `gymnasium.make`: a packaged task in the twin."""

from robot_rl.envs.robot_env import RobotEnv
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.compose import compose


def make(task: str, render_mode: str | None = None) -> RobotEnv:
    """There is no run here, and so no classifier: the reward is the simulator's truth."""
    settings = compose({"task": task})
    choose_gl_backend()
    from robot_rl.envs.sim.twin import SimRig, SimulatorJudge

    twin = SimRig(settings.task, settings.rig)
    return twin.env(SimulatorJudge(twin.scene), render_mode)
