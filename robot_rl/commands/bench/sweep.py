"""`bench`: keys with several values become jobs, which one of Hydra's launchers runs."""

import contextlib
import itertools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException

from robot_rl.commands.bench.job import Job
from robot_rl.commands.checks.needs import TRAIN
from robot_rl.commands.checks.plugins import require_plugins
from robot_rl.commands.checks.rig import require_allowed
from robot_rl.commands.checks.size_limits import require_within_limits
from robot_rl.commands.checks.stored_runs import require_compatible_runs
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.extras import require_extra
from robot_rl.core.log import log
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.compose import composed
from robot_rl.settings.key_effects import require_effect, without_effect
from robot_rl.settings.layers import GROUPS, is_of_hydra, key_type, parse_override
from robot_rl.settings.plugin_trust import PluginTrust
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.types import bare
from robot_rl.settings.trees import as_tree, difference

_FOLDER_VARIABLE = "ROBOT_RL_SWEEP_DIR"  # Hydra's grammar cannot spell every path.


def planned_jobs(folder: Path, options: Mapping[str, Any]) -> list[Job]:
    """A job for each combination of values. All are checked before the first one runs."""
    keys = {key: text for key, text in options["keys"].items() if not is_of_hydra(key)}
    if budget := keys.keys() & {"robot_minutes", "steps"}:
        raise InputError(f"bench takes its budgets as minutes=[5,10], not as {min(budget)}=.")
    jobs: dict[str, Job] = {}
    unused: list[dict[str, str]] = []
    for values in itertools.product(*(_values(key, text) for key, text in keys.items())):
        own = dict(zip(keys, values, strict=True))
        settings, layers = composed(own, *options["config"])
        if not isinstance(settings, Settings):
            raise InputError("that is for a robot's task, and not for task=gym.")
        if not settings.rig.is_in_process or settings.has_console or settings.link.address:
            raise InputError("bench runs unattended, in the simulator, with no bridge or link.")
        require_within_limits(settings)
        require_allowed("train", TRAIN, settings)
        require_plugins(TRAIN, settings, PluginTrust(settings, layers, {}))
        unused.append(without_effect(settings, layers))
        budgets = options["minutes"], options["demos"], options["episodes"]
        job = Job(folder, own, options["config"], settings, *budgets)
        require_compatible_runs(RunDirectory(folder / "runs" / job.name), settings)
        other = jobs.setdefault(job.name, job)
        if different := difference(as_tree(other.settings.task), as_tree(settings.task), "task"):
            raise InputError(f"two tasks are named {settings.task.name}: in one, {different}.")
    require_effect({key: why for key, why in unused[0].items() if all(key in u for u in unused)})
    return list(jobs.values())


def launch(jobs: list[Job], folder: Path, keys: Mapping[str, str]) -> None:
    """Runs the jobs. One that fails logs the cause, and the others continue."""
    own = [f"{key}={text}" for key, text in keys.items() if is_of_hydra(key)]
    if "submitit" in keys.get("hydra/launcher", ""):
        require_extra("sweeps", "that launcher")

    @hydra.main(version_base="1.3")
    def run_job(config: Any) -> None:
        try:
            jobs[config.job].run()
        except (RobotRlError, OSError) as error:
            log(f"bench: {error}")

    os.environ |= {_FOLDER_VARIABLE: str(folder.absolute() / "hydra"), "HYDRA_FULL_ERROR": "1"}
    sys.argv[1:] = [
        "--multirun",
        f"+job=range({len(jobs)})",
        f"hydra.sweep.dir=${{oc.env:{_FOLDER_VARIABLE}}}",
        "hydra/hydra_logging=disabled",
        "hydra/job_logging=disabled",
        *own,
    ]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            run_job()
    except HydraException as error:
        raise InputError(f"Hydra refuses {' '.join(own)}: {str(error).splitlines()[0]}") from None
    except RuntimeError as error:  # Such as a job that Slurm has ended.
        raise RobotRlError(f"the launcher failed: {error}") from None


def _values(key: str, text: str) -> list[str]:
    if key in GROUPS or bare(key_type(key)) is str:
        return text.split(",")
    try:
        override = parse_override(key, text)
    except HydraException:
        return [text]  # A list of paths, or else `compose` says what is wrong.
    if not override.is_sweep_override():
        return [text]
    if not override.is_discrete_sweep():
        raise InputError(f"{key}={text} is no list of values. Write them as 1,2,3 or range(1,4).")
    return list(override.sweep_string_iterator())
