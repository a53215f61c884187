"""A task while `teach` edits it. It may be inconsistent until it is saved."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError, argument
from robot_rl.core.files import write_atomically
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.yaml_io import as_yaml

Validate = Callable[[dict[str, Any]], TaskSettings]


class TaskDraft:
    def __init__(
        self,
        task: TaskSettings,
        validate: Validate,
        inherited: Iterable[str] = (),
        other_sections: dict[str, Any] | None = None,
    ) -> None:
        """Corners that are `inherited` must be taught. `other_sections` are saved unchanged."""
        self._not_given = [key.rpartition(".")[2] for key in inherited]
        self._inherited = set(self._not_given)
        self._other_sections = other_sections or {}
        self._tree, self._validate = as_tree(task), validate
        self._original = self._consistent = as_tree(task)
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
            corners_m = np.array(self._corners_m)
            box = {"low_m": corners_m.min(0).tolist(), "high_m": corners_m.max(0).tolist()}
            self._tree["limits"] |= box
            self._inherited.clear()
        self._check()

    def undo(self, what: str) -> None:
        """Removes the last waypoint, or restarts the workspace at the next captured corner."""
        if what == "waypoint":
            reset = self._tree["reset"]
            reset["waypoints"] = (reset["waypoints"] or [])[:-1] or None
        else:
            self._corners_m.clear()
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
        task = self._validate(self._tree)
        if self._inherited:
            raise InputError("the workspace is still another task's. Capture two corners.")
        return task

    def status(self) -> dict[str, Any]:
        return {"task": self._tree, "corners": len(self._corners_m), "problem": self._problem}

    def save(self, file: Path) -> None:
        """Writes the task file. An existing one is kept, with a ~ after its name."""
        content = self._as_file(as_tree(self.task()))
        if file.exists():
            write_atomically(file.with_name(f"{file.name}~"), file.read_bytes())
        write_atomically(file, content)

    def rescue(self, file: Path) -> None:
        """Keeps unsaved work beside `file`, with the last poses and limits that fitted together."""
        tree = self._tree
        if self._problem:
            tree = self._consistent | {"crops": tree["crops"]}
        if tree != self._original:
            unsaved = file.with_suffix(f".unsaved{file.suffix}")
            # An untaught corner is left out, so that it is not mistaken for a given one.
            old = self._original["limits"]
            untaught = [key for key in self._not_given if tree["limits"][key] == old[key]]
            limits = {key: value for key, value in tree["limits"].items() if key not in untaught}
            write_atomically(unsaved, self._as_file(tree | {"limits": limits}))
            log(f"The task was not saved. To go on with it, teach with {argument('task', unsaved)}")

    def _as_file(self, task: dict[str, Any]) -> bytes:
        return as_yaml({"format_version": FORMAT_VERSION, "task": task} | self._other_sections)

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

    def _check(self) -> None:
        try:
            self._consistent = as_tree(self._validate(self._tree))
            self.task()
            self._problem = None
        except InputError as error:
            self._problem = str(error)
