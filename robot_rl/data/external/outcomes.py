"""Decides how an imported episode ended: by the source's flags, or else by its rewards."""

from collections.abc import Iterable

import numpy as np

from robot_rl.core.episode import End
from robot_rl.data.external.recorded import ImportRequest

_PENALTY_FRACTION = 0.15  # How much of a sparse reward a gripper penalty may take off.
_MAX_SPARSE_LEVELS, _BONUS_FACTOR = 3, 2


def is_dense(episodes_rewards: Iterable[np.ndarray]) -> bool:
    """Whether a source also rewards progress, so that a reward does not prove a success."""
    rewarded = (rewards[rewards > 0].round(4) for rewards in episodes_rewards)
    return any(
        len(set(each)) > _MAX_SPARSE_LEVELS or each.min() < (1 - _PENALTY_FRACTION) * each.max()
        for each in rewarded
        if len(each)
    )


def rewarded_successes(
    rewards: np.ndarray, source_is_dense: bool, request: ImportRequest
) -> np.ndarray:
    """For each step, whether its reward stands for a success."""
    if request.success_reward is not None:
        return rewards.astype("f4") >= np.float32(request.success_reward)
    return (rewards > 0.5) & (not _is_shaped(rewards, source_is_dense))


def ending(
    rewards: np.ndarray,
    source_is_dense: bool,
    request: ImportRequest,
    succeeded: bool | None,
    terminated: bool | None,
) -> End:
    """The episode's end. `succeeded` and `terminated` are None if the source lacks the flag."""
    if succeeded is None:
        succeeded = _guess(rewards, source_is_dense, request, terminated)
    return "success" if succeeded else "failure" if terminated else "timeout"


def _guess(
    rewards: np.ndarray, source_is_dense: bool, request: ImportRequest, terminated: bool | None
) -> bool:
    rewarded = rewarded_successes(rewards, source_is_dense, request)
    if request.success_reward is not None:
        return bool(rewarded[-1])
    is_shaped = _is_shaped(rewards, source_is_dense)
    has_bonus = rewards[-1] >= max(1, _BONUS_FACTOR * rewards[:-1].max(initial=0))
    if is_shaped and terminated and has_bonus:
        return True
    if rewarded[-1] and terminated is not False:
        return True
    if rewarded[-1]:
        why = "they are marked as cut short by a time limit"
    elif rewarded.any():
        why = "their last step has none"
    elif is_shaped or rewards[-1] > 0 or rewards.max() == 0 > rewards.mean() + 0.5:
        why = "it is not a plain 1 for success and 0 otherwise"
    else:
        return False
    request.warn(
        f"Some episodes with a reward are not successes, since {why}. If a last reward of R or "
        "more means success, import into a new run with success_reward=R."
    )
    return False


def _is_shaped(rewards: np.ndarray, source_is_dense: bool) -> bool:
    """Whether rewards are shaped. One at every step is taken to be a bonus for staying alive."""
    return source_is_dense or (len(rewards) > 2 and bool((rewards > 0).all()))
