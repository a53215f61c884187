"""The entry point behind `gymnasium.make`: a packaged task in the simulator."""

from robot_rl.envs.robot_env import RobotEnv
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.compose import compose


def make(task: str, render_mode: str | None = None) -> RobotEnv:
    """Makes the task's environment. With no run there is no classifier, so the reward is exact."""
    settings = compose({"task": task})
    choose_gl_backend()
    from robot_rl.envs.sim.twin import SimRig, SimulatorJudge

    sim = SimRig(settings.task, settings.rig)
    return sim.env(SimulatorJudge(sim.scene), render_mode)
