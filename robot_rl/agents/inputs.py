"""What the agent sees: a row of numbers for each frame.

A row begins with three numbers for each gripper. A sighted agent's ends with each tool's offset to
its key pose, and then that offset again, magnified near the goal, where a millimetre decides.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents.goal.labels import grips, last_motions, offsets_to
from robot_rl.agents.goal.regressor import OFFSET_UNIT, PLACE_UNIT_M, View, locate
from robot_rl.agents.networks import Params
from robot_rl.core.actions import MOTION_SIZE, ActionLayout, state_key
from robot_rl.core.episode import GRIPPER_FIELDS, STAGES_FIELD
from robot_rl.settings.schema.task import TaskSettings

State = Mapping[str, np.ndarray]
Heads = dict[str, Params]  # One for each state of the grippers: each has other things to find.
FIXED_POSE = "fixed_pose{arm}"  # In a head, where that arm's key pose need not be looked for.
# Typical sizes, which bring each field to about ±1.
_STATE_UNITS = {
    "position_m": 0.05,
    "rotation_rad": 0.15,
    "velocity_m_s": 0.05,
    "angular_velocity_rad_s": 0.25,
    "force_n": 10.0,
    "torque_nm": 1.0,
}
_FURTHEST = 6.0  # In `OFFSET_UNIT`s. A larger input would drown the others.
_CLOSE_UP_GAIN, _NEARNESS_GAIN = 8.0, 3.0
_BLUR = 0.03
_ARRIVED_M = 0.01
_GUIDE_EFFORT = 0.6  # A full push would pin the part against the fixture by friction.


def head_view(
    task: TaskSettings, state: State, tool_poses: np.ndarray, features: np.ndarray
) -> View:
    """`tool_poses` may begin with one more than there are frames: that of the frame before."""
    motions = last_motions(tool_poses)[-len(features) :] / np.tile(OFFSET_UNIT, len(task.arms))
    arms, tool_poses = task.layout.arms, tool_poses[-len(features) :]
    rotations_rad = np.hstack([state[state_key(arm, "rotation_rad")] for arm in arms])
    positions_m = tool_poses.reshape(len(tool_poses), -1, 7)[..., :3]
    places = (positions_m - [arm.reset.position_m for arm in task.arms]) / PLACE_UNIT_M
    columns = 3 * len(arms) if task.layout.gripper_arms else 0
    places = places.reshape(len(places), -1)[:, :columns].astype("f4")
    return View(features, rotations_rad, places, motions, tool_poses.astype("f4"))


def agent_inputs(task: TaskSettings, heads: Heads, state: State, view: View) -> np.ndarray:
    """With no `heads`, the agent is blind."""
    layout = task.layout
    columns = [
        state[state_key(arm, name)] for arm in layout.gripper_arms for name in GRIPPER_FIELDS
    ]
    for arm in layout.arms:
        columns += [state[state_key(arm, name)] / unit for name, unit in _STATE_UNITS.items()]
    columns += [view.places, *([state[STAGES_FIELD]] if task.reward.stages else [])]
    if heads:
        keypoints, offsets = _located(heads, grips(state), view)
        columns += [
            keypoints,
            offsets.clip(-_FURTHEST, _FURTHEST),
            np.tanh(_CLOSE_UP_GAIN * offsets),
        ]
    return np.hstack(columns, dtype=np.float32)


def gripper_inputs(inputs: np.ndarray, layout: ActionLayout, is_sighted: bool) -> np.ndarray:
    """The grippers' states, whether each has arrived at its key pose, and the offsets.

    When to grasp hardly depends on the rest, and a few dozen examples would be learned by heart.
    """
    size, arms = len(layout.motion_columns), list(layout.gripper_arms)
    states, rest = np.split(inputs, [3 * len(arms)], axis=-1)
    if not is_sighted:
        return np.concatenate([states, np.ones_like(states[..., : len(arms)]), rest], axis=-1)
    offsets = rest[..., -2 * size :]
    distances = np.linalg.norm(offsets[..., :size].reshape(*inputs.shape[:-1], -1, 3), axis=-1)
    has_arrived = distances[..., ::2][..., arms] * OFFSET_UNIT[0] < _ARRIVED_M
    nearness = np.exp(-_NEARNESS_GAIN * distances)
    return np.concatenate([states, has_arrived, offsets, nearness], axis=-1)


def blurred(inputs: np.ndarray, layout: ActionLayout, rng: np.random.Generator) -> np.ndarray:
    """The head is surer of the frames that it was fitted on than it will be of new ones."""
    noise = _BLUR * rng.standard_normal(inputs.shape, np.float32)
    noise[..., : 4 * len(layout.gripper_arms)] = 0
    return inputs + noise


def gripper_states(inputs: jax.Array, grippers: int) -> tuple[jax.Array, jax.Array, jax.Array]:
    """How far each is open, whether it is closed, and whether it is moving."""
    fields = inputs[..., : 3 * grippers].reshape(*inputs.shape[:-1], grippers, 3)
    return fields[..., 0], fields[..., 1] > 0, fields[..., 2] > 0


def fingers_move(inputs: Any, grippers: int) -> Any:
    """A policy then keeps every arm still. Leaving early would make each grasp a different one."""
    return gripper_states(inputs, grippers)[2].any(axis=-1)


def towards_goal(
    inputs: jax.Array, size: int = MOTION_SIZE, gain: float = _CLOSE_UP_GAIN
) -> jax.Array:
    """The motion that heads straight for where a sighted agent places the key pose."""
    return _GUIDE_EFFORT * jnp.tanh(gain * inputs[..., -2 * size : -size])


def distances_to_goal_m(inputs: jax.Array, size: int) -> jax.Array:
    """One for each arm. `size` is that of all motions."""
    shifts = inputs[..., -2 * size : -size].reshape(*inputs.shape[:-1], -1, MOTION_SIZE)[..., :3]
    return jnp.linalg.norm(shifts, axis=-1) * OFFSET_UNIT[0]


def _located(heads: Heads, names: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """A state that no demonstration had is read by the first head."""
    order = np.argsort(names, kind="stable")
    parts = [
        _read(heads.get(name, heads[min(heads)]), view.rows(names == name))
        for name in np.unique(names)
    ]
    keypoints, offsets = (
        np.concatenate(each)[order.argsort()] for each in zip(*parts, strict=True)
    )
    return keypoints, offsets


def _read(head: Params, view: View) -> tuple[np.ndarray, np.ndarray]:
    keypoints, offsets = locate(head, view)
    for arm in range(offsets.shape[1] // MOTION_SIZE):
        if (goal := head.get(FIXED_POSE.format(arm=arm))) is not None:
            poses = view.tool_poses[:, 7 * arm :][:, :7]
            own = slice(MOTION_SIZE * arm, MOTION_SIZE * (arm + 1))
            offsets[:, own] = offsets_to(np.array(goal), poses) / OFFSET_UNIT
    return keypoints, offsets
