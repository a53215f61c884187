"""The entry points behind `gymnasium.make`: a task in the simulator."""

from robot_rl.envs.factory import simulator
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import SO101_SCENE


def make(task: str, render_mode: str | None = None) -> RobotEnv:
    rig = "so101_twin" if task == SO101_SCENE else "twin"
    return simulated(compose({"task": task, "rig": rig}), render_mode)


def simulated(settings: Settings, render_mode: str | None = None) -> RobotEnv:
    """With no run there is no classifier, so the reward is exact."""
    sim = simulator(settings.task, settings.rig)
    from robot_rl.envs.sim.twin import SimulatorJudge

    return sim.env(SimulatorJudge(sim.scene), render_mode)
