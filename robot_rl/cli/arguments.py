"""Parses the command line into a run, its settings and the command's options, and checks them."""

import argparse
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from robot_rl import __version__
from robot_rl.cli.commands import COMMANDS, Command
from robot_rl.cli.handlers import CommandResult, Options
from robot_rl.cli.help import command_help, overview
from robot_rl.commands.bench.job import SWEEP_VARIABLE
from robot_rl.commands.checks import stored_runs
from robot_rl.commands.checks.needs import EVAL, Need
from robot_rl.commands.checks.plugins import require_plugins
from robot_rl.commands.checks.rig import require_allowed
from robot_rl.commands.checks.size_limits import require_within_limits
from robot_rl.commands.task_draft import file_to_teach
from robot_rl.core.errors import InputError, unknown
from robot_rl.core.extras import require_extra
from robot_rl.core.log import log
from robot_rl.core.stopping import has_launcher
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.compose import Composed, compose, composed, is_yaml_file
from robot_rl.settings.key_effects import require_effect, without_effect
from robot_rl.settings.layers import GROUPS, is_of_hydra, key_type, parse_value
from robot_rl.settings.plugin_trust import PluginTrust
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.validation import validated


@dataclass(frozen=True)
class Invocation:
    command: Command
    run: RunDirectory
    settings: AnySettings
    options: Options
    as_json: bool

    def carry_out(self) -> CommandResult:
        return self.command.run(self.run, self.settings, self.options)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(words: list[str]) -> Invocation:
    name = _command_name(words)
    command = COMMANDS[name]
    line = _command_parser(name, words).parse_intermixed_args(words[1:])
    of_hydra = [pair.partition("=")[0] for pair in line.pairs if is_of_hydra(pair)]
    own_keys = [*command.options, *(of_hydra if name == "bench" else ["run"])]
    options: Options = {}
    if name == "console":
        named = [pair.removeprefix("run=") for pair in line.pairs if pair.startswith("run=")]
        options["runs"] = runs = stored_runs.runs_to_compare(named)
        if runs:
            others = _overrides([pair for pair in line.pairs if not pair.startswith("run=")], [])
            serving = compose(others, *line.config)
            return Invocation(command, RunDirectory(runs[0]), serving, options, line.json)
    overrides = _overrides(line.pairs, own_keys)
    for key, option in command.options.items():
        options[key] = option.default
        if key in overrides:
            value = parse_value(key, overrides.pop(key), option.kind)
            options[key] = validated(option.kind, value, key)
    run_text = overrides.pop("run", None)
    run = RunDirectory(Path(run_text).expanduser() if run_text else _new_run_path(name))
    if name == "bench":  # Its keys may have several values, so it composes its own settings.
        options |= {"keys": overrides, "config": tuple(line.config)}
        return Invocation(command, run, compose({}), options, line.json)
    stored = stored_runs.stored_tree(run)
    given = composed(overrides, *line.config, base=stored or as_tree(compose(command.defaults)))
    settings, runs_policy = given.settings, options.get("rollouts")
    needs = EVAL if runs_policy else command.needs
    if runs_policy or not command.is_read_only:
        require_within_limits(settings)
    if SWEEP_VARIABLE not in os.environ:
        require_effect(without_effect(*given))
    if stored:
        stored_runs.require_unchanged(run, stored, settings, name)
    trains_gym = name == "train" and isinstance(settings, GymSettings)
    if isinstance(settings, Settings):
        has_task_file = any(is_yaml_file(each.choices.get("task", "")) for each in given.layers)
        require_allowed(name, needs, settings, _task_source(run, overrides, given), has_task_file)
    elif not command.takes_gym:
        names = ", ".join(key for key, each in COMMANDS.items() if each.takes_gym)
        raise InputError(f"{name} is for a robot's task. With task=gym there are {names}.")
    if run_text == "" or (run_text is None and command.needs_run and not trains_gym):
        raise InputError(f"{name} needs a directory, as in `robot-rl {name} run=runs/peg`.")
    # A linked actor or learner may start with an empty folder, since the other supplies the rest.
    is_linked = isinstance(settings, Settings) and settings.link.address
    if command.creates_run or trains_gym or (command.is_worker and is_linked):
        stored_runs.require_usable(run)
    elif run_text:
        stored_runs.require_existing(run)
    if Need.EARLIER_RUNS in needs and isinstance(settings, Settings):
        stored_runs.require_compatible_runs(run, settings)
    if Need.WANDB in needs and settings.wandb.project:
        require_extra("wandb", "wandb.project")
    is_checked = command.is_worker and has_launcher()  # `train` has checked its plugins.
    require_plugins(needs, settings, PluginTrust(*given, stored or {}, is_checked))
    if name == "teach":
        options["to"] = file_to_teach(options["to"], overrides.get("task"))
    return Invocation(command, run, settings, options, line.json)


def _task_source(run: RunDirectory, overrides: dict[str, str], given: Composed) -> str:
    """Where the task came from, for the message if it does not fit the rig."""
    file = _task_file(run, overrides, given)
    return f"{file}, with the command line" if "task" in given.layers[-1].tree else file


def _task_file(run: RunDirectory, overrides: dict[str, str], given: Composed) -> str:
    if is_yaml_file(named := overrides.get("task", "")):
        return named
    if files := [layer.file for layer in given.layers if layer.file and "task" in layer.tree]:
        return str(files[-1])
    if run.config_file.exists() and not named:
        return str(run.config_file)
    assert isinstance(given.settings, Settings)
    return f"configs/task/{named or given.settings.task.scene.name}.yaml"


def _command_name(words: list[str]) -> str:
    parser = _Parser(
        prog="robot-rl",
        usage="robot-rl COMMAND [KEY=VALUE ...] [--config FILE] [--json]",
        description="Teach a robot arm a precise skill from its cameras.",
        epilog=overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", metavar="COMMAND", help="each has a --help of its own")
    parser.add_argument("--version", action="version", version=f"robot-rl {__version__}")
    name = parser.parse_args(words[:1]).command
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    return name


def _command_parser(name: str, words: list[str]) -> _Parser:
    summary = COMMANDS[name].summary
    parser = _Parser(
        prog=f"robot-rl {name}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=command_help(name) if {"-h", "--help"} & set(words) else None,  # It takes time.
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("pairs", nargs="*", metavar="KEY=VALUE", help="see below")
    parser.add_argument(
        "--config",
        type=lambda text: Path(text).expanduser(),
        action="append",
        default=[],
        metavar="FILE",
        help="a YAML file of keys; of several, later ones win",
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def _overrides(pairs: list[str], own_keys: list[str]) -> dict[str, str]:
    overrides: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not is_of_hydra(key):
            key = key.lstrip("+")  # Hydra's mark for a new key; each of ours is known.
        if not equals:
            raise InputError(f"'{pair}' is not of the form key=value.")
        key = "console.serve" if key == "console" else key
        if key not in own_keys:
            key_type(key, own_keys)
        if (earlier := overrides.get(key, value)) != value:
            if is_yaml_file(earlier) and key in GROUPS:
                raise InputError(f"{key}= is given twice. Give {earlier} as --config, or drop it.")
            log(f"{key}= is given twice. The last counts: {value}, not {earlier}.")
        overrides[key] = value
    return overrides


def _new_run_path(command: str) -> Path:
    path = Path("runs", time.strftime(f"{command}-%Y%m%d-%H%M%S"))
    return path.with_name(f"{path.name}-{os.getpid()}") if path.exists() else path
