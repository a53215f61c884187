"""The text of --help, made from the table of commands, the schema and the packaged configs."""

from typing import Any

from robot_rl.cli.commands import COMMANDS
from robot_rl.settings.compose import compose
from robot_rl.settings.layers import GROUPS, KEY_TYPES
from robot_rl.settings.packaged import choices
from robot_rl.settings.trees import as_tree, value_at

_LAUNCHER = "submitit_local or submitit_slurm, in place of one job after another"


def overview() -> str:
    lines = [f"  {name:<12}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(["commands:", *lines, "", "Start with: robot-rl demo"])


def command_help(name: str) -> str:
    command = COMMANDS[name]
    rows = {"run": "the run's directory" if command.needs_run else "a run to take settings from"}
    if name == "demo":
        rows["run"] = "the run's directory (a new one under runs/)"
    if name in ("bench", "completion"):
        del rows["run"]
    for key, option in command.options.items():
        rows[key] = option.help + _shown(option.default)
    defaults = as_tree(compose(command.defaults))
    for key in command.keys:
        text = _LAUNCHER if key == "hydra/launcher" else KEY_TYPES[key].__metadata__[-1]
        more = f": {', '.join(choices(key))}" if key in GROUPS else _shown(value_at(defaults, key))
        rows[key] = text + more
    width = max(map(len, rows)) + 3
    lines = [f"  {key + '=':<{width}}{text}" for key, text in rows.items()]
    notes = ["Any key of a run's config.yaml can be set, as in agent.batch_size=128."]
    example = f"example: robot-rl {name} {command.example}"
    return "\n".join(["keys (with defaults):", *lines, "", *notes * bool(command.keys), example])


def _shown(default: Any) -> str:
    if default is None or isinstance(default, dict):
        return ""
    return f" ({default:g})" if isinstance(default, float) else f" ({default})"
