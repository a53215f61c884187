"""A researcher's own parts of the agent, which the settings name by `_target_`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from robot_rl.settings import plugins


@dataclass(frozen=True, eq=False)  # JAX compiles once for each instance.
class AgentPlugins:
    """The methods of each are listed in `plugins.OF_AGENT`, and explained in docs/python.md."""

    encoder: Any = None
    extra_loss: Any = None
    custom: Any = None

    @classmethod
    def build(cls, sections: Mapping[str, Any]) -> "AgentPlugins":
        """From the keys under `agent`. Those that name no plugin are ignored."""
        built = {
            name: plugins.build(plugins.Plugin(section), f"agent.{name}", methods)
            for name, methods in plugins.OF_AGENT.items()
            if (section := sections.get(name))
        }
        return cls(**built) if built else NO_PLUGINS


NO_PLUGINS = AgentPlugins()
