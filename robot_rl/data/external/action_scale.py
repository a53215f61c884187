"""Checks that imported actions, once mapped, would give the motion recorded with them.

An action puts the target that far from the measured pose, and a compliant arm covers only part
of the way in one step. The rig's gains predict how much, so another fraction means a wrong scale.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import ARM_NAMES, MOTION_SIZE, state_key
from robot_rl.core.episode import Episode
from robot_rl.settings.schema.root import Settings

_MIN_STEPS = 15  # With fewer, a fit proves nothing.
_LAGS = 3  # An action still moves the arm in the steps after it.
_MIN_ACTION, _FAR_BEYOND, _CONTACT_N = 0.002, 2.0, 4.0
_BLOCKED_BELOW = 0.5  # Of the motion that the fit expects.
_CLEAR, _VERY_CLEAR = 0.7, 0.9  # Correlations.
_AS_THE_RIG, _ONE_AXIS = (0.62, 1.4), (0.2, 1.6)  # Friction and contact only ever slow an arm.
_STUCK_M, _STUCK_RAD = 0.001, 0.005  # What friction may take of each action.
_ALL_THE_WAY = (0.8, 1.15)  # As an arm under position control goes.
_IN_ONE_STEP, _AS_GOOD = 0.8, 1.08  # One lag has up to 0.66 of the simulator's gain.
UNCHECKED = "If they are right as they are, give imported.check_actions=false."


class Steps(NamedTuple):
    """One episode's actions and motions, with six columns per arm, in units of the task's step."""

    actions: np.ndarray  # Mapped, and not yet clipped.
    motions: np.ndarray
    is_free: np.ndarray  # For each arm, whether it is free of contact.
    has_poses: bool  # If not, motions come from velocities, which blurs their timing.
    may_leak: bool  # SERL's frame bug may be in its rotations.


def steps_of(episode: Episode, actions: np.ndarray, settings: Settings) -> Steps:
    """Pairs `actions` with the motion of an episode that is already mapped onto the task."""
    task, motions, is_free = settings.task, [], []
    for arm in task.layout.arms:
        poses = episode.tool_poses[:, 7 * arm : 7 * arm + 7]
        turns = Rotation.from_quat(poses[:, 3:])
        back = turns[:-1].inv()
        for moved, rate, step in (
            (back.apply(np.diff(poses[:, :3], axis=0)), "velocity_m_s", task.step_m),
            ((back * turns[1:]).as_rotvec(), "angular_velocity_rad_s", task.step_rad),
        ):
            rates = episode.state[state_key(arm, rate)]
            by_rate = (rates[:-1] + rates[1:]) / 2 * task.period_s
            motions.append((moved if np.abs(moved).max() > 1e-9 else by_rate) / step)
        force_n = episode.state[state_key(arm, "force_n")]
        is_free.append(np.linalg.norm(force_n[1:] - force_n[0], axis=1) < _CONTACT_N)
    assert episode.origin
    rows = slice(episode.steps - episode.origin.last_frame_missing)
    return Steps(
        task.layout.on_all_axes(actions[rows]),
        np.hstack(motions)[rows],
        np.transpose(is_free)[rows],
        bool(np.ptp(episode.tool_poses, axis=0).max() > 1e-9),
        episode.origin.has_frame_bug is None,
    )


def disagreement(episodes: Sequence[Steps], settings: Settings) -> str | None:
    """Says what is wrong and how to fix it, to follow the words "the actions of SOURCE"."""
    problems = [] if settings.task.wrench else [*_against_motion(episodes, settings)]
    return " And they ".join(problems) or mostly_clipped(np.vstack([e.actions for e in episodes]))


def mostly_clipped(actions: np.ndarray) -> str | None:
    """Says so if most `actions`, given in units of their bounds, lie far beyond them."""
    largest = np.abs(actions).max(axis=1, initial=0)
    largest = largest[largest > 0]
    if len(largest) < 2 * _MIN_STEPS or (typical := np.median(largest)) <= _FAR_BEYOND:
        return None
    return (
        f"are typically {typical:.2g} times the task's bounds, so most would be clipped. Give "
        "imported.action_scale and action_offset in the task's units."
    )


def _against_motion(episodes: Sequence[Steps], settings: Settings) -> Iterator[str]:
    lagged = np.vstack([_lagged(each.actions) for each in episodes])
    motions = np.vstack([each.motions for each in episodes])
    is_free = np.vstack([each.is_free for each in episodes])
    for first in range(0, motions.shape[1], 3):
        arm, is_turn = first // MOTION_SIZE, bool(first % MOTION_SIZE)
        asked = lagged[is_free[:, arm], first : first + 3]
        moved = motions[is_free[:, arm], first : first + 3]
        if problem := _problem(asked, moved, is_turn, episodes, settings):
            whose = f" of the {ARM_NAMES[arm]} arm" * (motions.shape[1] > MOTION_SIZE)
            kind = "rotation" if is_turn else "translation"
            yield f"disagree with the recorded {kind}{whose}: {problem}"


def _problem(
    asked: np.ndarray, moved: np.ndarray, is_turn: bool, steps: Sequence[Steps], settings: Settings
) -> str | None:
    clear = _VERY_CLEAR if is_turn and any(each.may_leak for each in steps) else _CLEAR
    is_immediate = not all(each.has_poses for each in steps) or _is_immediate(asked, moved)
    by_axis = {name: _gain(asked[:, [i]], moved[:, [i]], clear) for i, name in enumerate("xyz")}
    field = "rotation_rad" if is_turn else "position_m"
    in_field = f"or if the poses are along other axes than the tool's, imported.fields.{field}"
    if reversed_ := [name for name, gain in by_axis.items() if gain is not None and gain < 0]:
        return (
            f"the tool went the other way in {' and '.join(reversed_)}. Change those signs in "
            f"imported.action_scale, {in_field}."
        )
    if swapped := _swapped(asked, moved):
        return f"{swapped}. Change imported.action_columns, {in_field}."
    gain, expected = _gain(asked, moved, clear), _rig_gain(settings, is_turn)
    stuck = _STUCK_RAD / settings.task.step_rad if is_turn else _STUCK_M / settings.task.step_m
    typical = np.sqrt((asked[..., 0] ** 2).sum() / max(1, asked[..., 0].any(axis=1).sum()))
    band = _AS_THE_RIG[0] * (1 - stuck / max(typical, 2 * stuck)), _AS_THE_RIG[1]
    if gain is not None and not _fits(gain, expected, band, is_immediate):
        return _off_by(gain, expected, "those entries")
    for name, own in by_axis.items():
        if own is not None and not _fits(own, expected, _ONE_AXIS, is_immediate):
            return _off_by(own, expected, f"the entry for {name}")
    clipped = asked.clip(-1, 1)
    if gain is not None and np.abs(clipped).sum() < _AS_THE_RIG[0] * np.abs(asked).sum():
        key = "task.step_rad" if is_turn else "task.step_m"
        return (
            f"they need up to {np.abs(asked).max():.2g} times {key}, and would be clipped. Raise "
            "it, and lower imported.action_scale by as much."
        )
    return None


def _off_by(gain: float, rig: float, entries: str) -> str:
    return (
        f"the tool went {gain:.2g} of the way that they ask for, where this rig goes about "
        f"{rig:.2g}. Multiply {entries} of imported.action_scale by about {gain / rig:.2g}."
    )


def _fits(gain: float, expected: float, band: tuple[float, float], is_immediate: bool) -> bool:
    goes_all_the_way = is_immediate and _ALL_THE_WAY[0] <= gain <= _ALL_THE_WAY[1]
    return goes_all_the_way or band[0] <= gain / expected <= band[1]


def _is_immediate(asked: np.ndarray, moved: np.ndarray) -> bool:
    """Whether an action's motion comes within one step. A compliant arm spreads it over several."""
    lags, motion = asked.reshape(-1, _LAGS), moved.ravel()
    weights = np.linalg.lstsq(lags, motion)[0]
    alone = min(squared_residual(lags[:, [lag]], motion) for lag in range(_LAGS))
    together = squared_residual(lags, motion)
    # Where the actions change slowly, noise spreads the weights, but one lag fits as well.
    return weights.max() >= _IN_ONE_STEP * weights.sum() or alone <= _AS_GOOD * together


def squared_residual(columns: np.ndarray, target: np.ndarray) -> float:
    """What a least-squares fit of `target` by the columns leaves unexplained."""
    return float(((columns @ np.linalg.lstsq(columns, target)[0] - target) ** 2).sum())


def _rig_gain(settings: Settings, is_turn: bool) -> float:
    """The fraction of an action that the rig covers in one step, at a steady speed.

    The arm trails its target by the filter's time, the damper's time and half a step.
    """
    gains, period_s = settings.rig.impedance, settings.task.period_s
    damper_s = gains.damping_n_s_m / gains.stiffness_n_m
    if is_turn:
        damper_s = gains.damping_nm_s_rad / gains.stiffness_nm_rad
    return min(1.0, period_s / (gains.target_filter_s + damper_s + period_s / 2))


def _lagged(actions: np.ndarray) -> np.ndarray:
    """The actions with their predecessors, indexed by step, column and lag."""
    padded = np.pad(actions, ((_LAGS - 1, 0), (0, 0)))
    return np.stack([padded[_LAGS - 1 - lag :][: len(actions)] for lag in range(_LAGS)], axis=-1)


def _gain(asked: np.ndarray, moved: np.ndarray, clear: float) -> float | None:
    """The ratio of an action's total motion to its size. None if the fit is too weak to tell."""
    is_active = np.abs(asked).max(axis=(1, 2), initial=0) > _MIN_ACTION
    asked, moved = asked[is_active], moved[is_active]
    if len(moved) < _MIN_STEPS or not moved.any():
        return None
    weights = np.linalg.lstsq(asked.reshape(-1, _LAGS), moved.ravel())[0]
    expected = asked @ weights
    if np.linalg.norm(expected) < clear * np.linalg.norm(moved):
        return None
    goes = (expected * moved).sum(axis=1) >= _BLOCKED_BELOW * (expected**2).sum(axis=1)
    return float(np.linalg.lstsq(asked[goes].reshape(-1, _LAGS), moved[goes].ravel())[0].sum())


def _swapped(asked: np.ndarray, moved: np.ndarray) -> str | None:
    for went, name in enumerate("xyz"):
        if _gain(asked[:, [went]], moved[:, [went]], _CLEAR) is not None:
            continue
        for column, other in enumerate("xyz"):
            gain = _gain(asked[:, [column]], moved[:, [went]], _VERY_CLEAR)
            is_own = _gain(asked[:, [column]], moved[:, [column]], _CLEAR) is not None
            if gain is not None and not is_own:
                return f"the tool followed their {other} with its {name}"
    return None
