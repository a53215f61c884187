"""A task and its file while `teach` edits them. The task may be inconsistent until it is saved."""

import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError, argument
from robot_rl.core.files import write_atomically
from robot_rl.core.geometry import Pose
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.compose import is_yaml_file
from robot_rl.settings.layers import Layer, file_layer, nested
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree, leaves, merged, plain, value_at
from robot_rl.settings.validation import validated
from robot_rl.settings.workspace import inherited_corners
from robot_rl.settings.yaml_io import as_yaml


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


class TaskDraft:
    def __init__(self, settings: Settings, file: Path) -> None:
        self.file, self._settings = file, settings
        # On a real arm, the corners of a packaged workspace must be taught anew.
        inherited = inherited_corners(settings) if settings.rig.real else []
        self._not_given = [key.rpartition(".")[2] for key in inherited]
        self._inherited = set(self._not_given)
        old = file_layer(file, "task") if file.exists() else Layer({})
        # The file's other sections are saved unchanged.
        self._others = {k: plain(v) for k, v in (old.choices | old.tree).items() if k != "task"}
        self._tree = as_tree(settings.task)
        self._original = self._consistent = as_tree(settings.task)
        self._problem: str | None = None
        self._corners_m: list[list[float]] = []
        self._check()

    def capture(self, what: str, pose: Pose) -> None:
        numbers = pose.as_array()
        # To a tenth of a millimetre. Adding zero turns -0.0 into 0.0.
        position_m = (numbers[:3].round(4) + 0).tolist()
        quaternion = (numbers[3:].round(5) + 0).tolist()
        reset = self._tree["reset"]
        if what == "start":
            self._carry_along(np.subtract(position_m, reset["position_m"]))
            reset |= {"position_m": position_m, "quaternion_xyzw": quaternion}
        elif what == "waypoint":
            reset["waypoints"] = [*(reset["waypoints"] or []), position_m + quaternion]
        else:
            self._corners_m.append(position_m)
            if len(corners_m := np.array(self._corners_m)) > 1:
                box = {"low_m": corners_m.min(0).tolist(), "high_m": corners_m.max(0).tolist()}
                self._tree["limits"] |= box
                self._inherited.clear()
        self._check()

    def undo(self, what: str) -> None:
        """Removes the last waypoint, or returns to the workspace that teaching began with."""
        if what == "waypoint":
            reset = self._tree["reset"]
            reset["waypoints"] = (reset["waypoints"] or [])[:-1] or None
        else:
            self._corners_m, self._inherited = [], set(self._not_given)
            box = {key: self._original["limits"][key] for key in ("low_m", "high_m")}
            self._tree["limits"] |= box
        self._check()

    def set(self, key: str, value: Any, index: int | None = None) -> None:
        section, _, name = key.rpartition(".")
        keys = self._tree[section] if section else self._tree
        if index is not None:
            value = [value if at == index else old for at, old in enumerate(keys[name])]
        keys[name] = value
        if name in ("low_m", "high_m"):
            self._inherited.discard(name)
            limits = self._tree["limits"]
            self._corners_m = [limits["low_m"], limits["high_m"]]
        self._check()

    def crop(self, camera: str, box: list[float] | None) -> None:
        self._tree["crops"].pop(camera, None)
        if box and camera in self._tree["cameras"]:
            self._tree["crops"][camera] = box
        self._check()

    def task(self) -> TaskSettings:
        """The validated task. Raises InputError while the draft is inconsistent."""
        task = self._validated(self._tree)
        if self._inherited:
            raise InputError("the workspace is still another task's. Capture two corners.")
        return task

    def status(self) -> dict[str, Any]:
        corners, file = len(self._corners_m), str(self.file)
        return {"task": self._tree, "corners": corners, "problem": self._problem, "file": file}

    def save(self) -> None:
        """Writes the task file. An existing one is kept, with a ~ after its name."""
        file, content = self.file, self._as_file(as_tree(self.task()))
        if file.exists():
            write_atomically(file.with_name(f"{file.name}~"), file.read_bytes())
        write_atomically(file, content)

    def rescue(self) -> str | None:
        """Keeps every unsaved edit that is valid, beside the file, and says how to go on."""
        tree = self._consistent
        for key, value in leaves(self._tree) if self._problem else ():
            if value != value_at(tree, key) and not key.startswith("crops"):
                with contextlib.suppress(InputError):
                    tree = as_tree(self._validated(merged(tree, nested(key, value))))
        tree = tree | {"crops": self._tree["crops"]}
        if tree != self._original:
            unsaved = self.file.with_suffix(f".unsaved{self.file.suffix}")
            # An untaught corner is left out, so that it is not mistaken for a given one.
            old = self._original["limits"]
            untaught = [key for key in self._not_given if tree["limits"][key] == old[key]]
            limits = {key: value for key, value in tree["limits"].items() if key not in untaught}
            write_atomically(unsaved, self._as_file(tree | {"limits": limits}))
            return (
                f"The task was not saved. To go on with it, teach with {argument('task', unsaved)}"
            )
        return None

    def _as_file(self, task: dict[str, Any]) -> bytes:
        return as_yaml({"format_version": FORMAT_VERSION, "task": task} | self._others)

    def _carry_along(self, shift_m: np.ndarray) -> None:
        """Shifts the positions that the page cannot capture, so that they follow the start."""
        tree, reward = self._tree, self._tree["reward"]
        criteria = [reward, *(reward["stages"] or ())]
        places = [(step, "to_m") for step in tree["reset"]["script"] or ()]
        places += [
            (each, "position_m") for each in (tree["backward"], *(c["pose"] for c in criteria))
        ]
        for section, key in places:
            if section and section.get(key):
                section[key] = (section[key] + shift_m).round(4).tolist()
        for condition in (each for criterion in criteria for each in criterion["conditions"] or ()):
            for key in ("low", "high") if condition["field"] == "tool_position_m" else ():
                if condition[key] is not None:
                    along_m = float(shift_m["xyz".index(condition["axis"])])
                    condition[key] = round(condition[key] + along_m, 4)

    def _validated(self, tree: dict[str, Any]) -> TaskSettings:
        """Validates the task as if it were read from a file, and against the workcell's limits."""
        task = validated(Settings, as_tree(self._settings) | {"task": tree}).task
        if not task.name.strip():
            raise InputError("task.name is empty.")
        if cell := self._settings.rig.cell:
            task.limits.require_within(cell, self._settings.rig.cell_key)
        return task

    def _check(self) -> None:
        try:
            self._consistent = as_tree(self._validated(self._tree))
            self.task()
            self._problem = None
        except InputError as error:
            self._problem = str(error)
