"""What an actor and its learner must have in common."""

from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree


def specs(task: TaskSettings, trunk_sha256: str | None) -> dict:
    """The layouts follow from the task, but another release might derive them otherwise."""
    frame = [task.image_size_px, task.image_size_px, 3]
    layout = task.layout
    return {
        "task": as_tree(task),
        "observation": {"images": dict.fromkeys(task.cameras, frame), "state": task.state_sizes},
        "action": {"size": layout.size, "grippers": list(layout.gripper_arms)},
        "vision": {"trunk_sha256": trunk_sha256},
    }
