"""A real arm moves only in a workspace that the user gave it."""

from robot_rl.core.errors import InputError
from robot_rl.settings import packaged
from robot_rl.settings.layers import Layer
from robot_rl.settings.schema.gym import GYM
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree, leaves

_CORNERS = ("low_m", "high_m")


def given_corners(settings: Settings, layers: list[Layer]) -> tuple[str, ...] | None:
    """The corner keys that the user gave. A run stores them: a value may equal a packaged one."""
    given = {key for layer in layers if not layer.is_stored for key, _ in leaves(layer.tree)}
    given |= set(settings.given_corners or ())
    return tuple(key for key in _task_keys(settings) + _cell_keys(settings) if key in given) or None


def inherited_corners(settings: Settings) -> list[str]:
    """The keys of the task's workspace corners that came with a packaged task."""
    return _inherited(settings, "task", _task_keys(settings))


def inherited_cell_corners(settings: Settings) -> list[str]:
    """The keys of a real arm's workcell corners that came with a packaged rig."""
    return _inherited(settings, "rig", _cell_keys(settings)) if settings.rig.real else []


def require_workspace(command: str, settings: Settings, has_task_file: bool) -> None:
    rig, task = settings.rig, settings.task
    if not rig.real:
        return
    of_cell = inherited_cell_corners(settings)
    cell_box = " and ".join(_cell_keys(settings))
    if command == "teach":
        if of_cell:
            raise InputError(
                f"teach jogs a real arm within the cell's box, and nobody gave {of_cell[0]}. "
                f"Measure your cell, and give {cell_box}."
            )
    elif of_cell and rig.home_every_episodes:
        raise InputError(
            "rig.home_every_episodes takes a real arm out of the task's box and through the "
            f"cell's, and nobody gave {of_cell[0]}. Measure your cell, and give {cell_box}."
        )
    elif of_task := inherited_corners(settings):
        problem = f"rig={rig.name} is a real arm, and nobody gave {' or '.join(of_task)}"
        if has_task_file or not _is_packaged(task):
            raise InputError(
                f"{problem}. The task {task.name} may not inherit a packaged task's workspace. "
                "Give its own, or capture it with `robot-rl teach`."
            )
        if of_cell:
            raise InputError(
                f"{problem}. Those of {task.name} were made for the simulator. Give your own, "
                f"or give your cell's {cell_box}, within which they must lie."
            )


def _is_packaged(task: TaskSettings) -> bool:
    """Whether a task is a packaged one. With another start it is the user's, whatever its name."""
    if task.name not in packaged.choices("task"):
        return False
    return list(task.reset.position_m) == packaged.section("task", task.name)["reset"]["position_m"]


def _task_keys(settings: Settings) -> list[str]:
    return [f"{arm.key}.limits.{corner}" for arm in settings.task.arms for corner in _CORNERS]


def _cell_keys(settings: Settings) -> list[str]:
    return [f"{settings.rig.cell_key}.{corner}" for corner in _CORNERS] if settings.rig.cell else []


def _inherited(settings: Settings, group: str, keys: list[str]) -> list[str]:
    """The keys that were not given and hold a packaged value. Any other value was edited in."""
    doubtful = [key for key in keys if key not in (settings.given_corners or ())]
    values = dict(leaves(as_tree(settings)))
    names = [name for name in packaged.choices(group) if name != GYM] if doubtful else []
    shipped = [dict(leaves({group: packaged.section(group, name)})) for name in names]
    return [key for key in doubtful if any(each.get(key) == values[key] for each in shipped)]
