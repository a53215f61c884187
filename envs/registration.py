"""The entry points behind `gymnasium.make`: a task in the simulator."""

from robot_rl.envs.robot_env import RobotEnv
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.root import Settings


def make(task: str, render_mode: str | None = None) -> RobotEnv:
    return simulated(compose({"task": task}), render_mode)


def simulated(settings: Settings, render_mode: str | None = None) -> RobotEnv:
    """With no run there is no classifier, so the reward is exact."""
    choose_gl_backend()
    from robot_rl.envs.sim.twin import SimRig, SimulatorJudge

    sim = SimRig(settings.task, settings.rig)
    return sim.env(SimulatorJudge(sim.scene), render_mode)
