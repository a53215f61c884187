"""Chooses the agent of a Gymnasium run whose user has named none."""

from dataclasses import replace

from robot_rl.settings import packaged
from robot_rl.settings.schema.gym import AUTO, GymAgentSettings, GymSettings
from robot_rl.settings.validation import validated


def with_agent_chosen(settings: GymSettings, has_image_demos: bool) -> GymSettings:
    if settings.agent.name != AUTO:
        return settings
    if has_image_demos and settings.agent == _packaged(AUTO):  # config.yaml may have been edited.
        return replace(settings, agent=_packaged("residual"))
    return replace(settings, agent=replace(settings.agent, name="sac"))


def _packaged(name: str) -> GymAgentSettings:
    return validated(GymAgentSettings, packaged.section("agent", name, is_gym=True), "agent")
