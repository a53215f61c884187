"""The task file of `teach`: where to save it, and whether its task is valid."""

import functools
import os
from pathlib import Path
from typing import Any

from robot_rl.commands.task_draft import TaskDraft
from robot_rl.core.errors import InputError, argument
from robot_rl.settings.compose import is_yaml_file
from robot_rl.settings.layers import Layer, file_layer
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree, plain
from robot_rl.settings.validation import validated
from robot_rl.settings.workspace import inherited_corners


def file_to_teach(to: str | None, task: str | None) -> Path:
    """The file to save to. It is checked before teaching starts, so that no work is lost."""
    source = Path(task).expanduser() if task and is_yaml_file(task) else None
    file = Path(to).expanduser() if to is not None else source or Path("task.yaml")
    if not is_yaml_file(file.name):
        raise InputError(f"to={to} must name a file that ends in .yaml.")
    if file.exists() and not (source and file.samefile(source)):
        raise InputError(
            f"{file} exists. Go on with it by {argument('task', file)}, or name another with to=."
        )
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {file}: {folder} is not a folder that you may write to.")
    return file


def new_draft(settings: Settings, file: Path) -> TaskDraft:
    """A draft of the current task. On a real arm, a packaged workspace must be taught anew."""
    inherited = inherited_corners(settings) if settings.rig.real else []
    others = file_layer(file, "task") if file.exists() else Layer({})
    sections = {
        key: value for key, value in (others.choices | others.tree).items() if key != "task"
    }
    validate = functools.partial(validated_task, settings)
    return TaskDraft(settings.task, validate, inherited, plain(sections))


def validated_task(settings: Settings, tree: dict[str, Any]) -> TaskSettings:
    """Validates a task as if it were read from a file, and against the workcell's limits."""
    task = validated(Settings, as_tree(settings) | {"task": tree}).task
    if not task.name.strip():
        raise InputError("task.name is empty.")
    if settings.rig.cell:
        task.limits.require_within(settings.rig.cell, settings.rig.cell_key)
    return task
