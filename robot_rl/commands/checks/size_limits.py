"""Refuses sizes that would exhaust memory or time once the arm is moving.

These limits are not in the schema, so that a run stored beyond them opens and can be corrected.
"""

import itertools
import re

from robot_rl.core.errors import InputError
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree, leaves

# By a regular expression for the key. In a list, the limit applies to each value.
_MAX_VALUES = {
    r"agent\.batch_size": 16_384,
    r"agent\.hidden_sizes": 4096,
    r"agent\.critics": 100,
    r"agent\.updates_per_step": 100,
    r"agent\.replay_steps": 10_000_000,
    r"agent\.n_step": 1000,
    r"agent\.learning_rate": 0.1,
    r"agent\.initial_temperature|agent\..*_(weight|penalty|gain)|agent\..*focus": 1000,
    r"agent\.(keypoints\.per_camera|base_policy\.keypoints)": 256,
    r"agent\..*readings": 32,
    r"agent\..*_updates|classifier\.updates": 1_000_000,
    r"record\.hold_frames": 1000,
    r"task\.max_steps": 100_000,
    r"task\.reset\.timeout_s": 600,
    r"rig\.cameras\..*_px": 8192,
    r"rig\.cameras\..*\.fps": 1000,
}
_MAX_LENGTHS = {
    "task.cameras": 8,
    "agent.hidden_sizes": 8,
    "task.reset.script": 200,
    "task.reset.waypoints": 200,
    "task.reward.conditions": 50,
    "task.reward.stages": 50,
    "reuse": 100,
}
_MAX_RIG_CAMERAS = 32
_MAX_UPDATE_BYTES = 4 * 2**30
_MAX_EPISODE_BYTES = 2**30  # The learner refuses a larger one.
_COPIES = 5  # Per weight: itself, its target, its gradient and Adam's two moments.


def require_within_limits(settings: AnySettings) -> None:
    for key, value in leaves(as_tree(settings)):
        values = value if isinstance(value, list) else [value]
        if len(values) > (limit := _MAX_LENGTHS.get(key, len(values))):
            raise InputError(f"{key} holds {len(values):,} entries, and the limit is {limit}.")
        for pattern, bound in _MAX_VALUES.items():
            if re.fullmatch(pattern, key) and (largest := max(v or 0 for v in values)) > bound:
                raise InputError(f"{key} must be at most {bound:,}, not {largest:,}.")
    _require_small_update(settings)
    if not isinstance(settings, GymSettings):
        _require_workable_robot(settings)


def _require_small_update(settings: AnySettings) -> None:
    agent, sizes = settings.agent, settings.agent.hidden_sizes
    weights = sum(a * b for a, b in itertools.pairwise(sizes))
    activations = agent.batch_size * sum(sizes)
    batches = agent.updates_per_step * agent.batch_size * sizes[0]
    size_bytes = 4 * (_COPIES * agent.critics * (weights + activations) + batches)
    if size_bytes > _MAX_UPDATE_BYTES:
        raise InputError(
            f"an update would take about {size_bytes / 2**30:.0f} GiB, and the limit is "
            f"{_MAX_UPDATE_BYTES // 2**30}. Lower agent.batch_size, agent.hidden_sizes, "
            "agent.critics or agent.updates_per_step."
        )


def _require_workable_robot(settings: Settings) -> None:
    task, agent = settings.task, settings.agent
    if (cameras := len(settings.rig.cameras)) > _MAX_RIG_CAMERAS:
        raise InputError(f"rig.cameras has {cameras:,}, and the limit is {_MAX_RIG_CAMERAS}.")
    size_bytes = (task.max_steps + 1) * len(task.cameras) * 3 * task.image_size_px**2
    if size_bytes > _MAX_EPISODE_BYTES:
        raise InputError(
            f"an episode's frames would take {size_bytes / 2**30:.1f} GiB, and the limit is 1. "
            "Lower task.max_steps or task.image_size_px, or use fewer task.cameras."
        )
    updates = max(agent.pretrain_updates, agent.gripper.pretrain_updates * task.gripper)
    if agent.method == "bc" and not updates:
        raise InputError("with agent.pretrain_updates=0, BC learns nothing. Use agent=bc.")
