"""Decides how an imported episode ended: by the source's flags, or else by its rewards."""

from collections.abc import Iterable

import numpy as np

from robot_rl.core.episode import End
from robot_rl.data.external.recorded import ImportRequest

_PENALTY_FRACTION = 0.15  # How much of a sparse reward a gripper penalty may take off.
_MAX_SPARSE_LEVELS, _BONUS_FACTOR = 3, 2


class Outcomes:
    def __init__(self, episodes_rewards: Iterable[np.ndarray], request: ImportRequest) -> None:
        self._request = request
        rewarded = (rewards[rewards > 0].round(4) for rewards in episodes_rewards)
        # A dense source also rewards progress, so a reward does not prove a success.
        self.is_dense = any(
            len(set(each)) > _MAX_SPARSE_LEVELS or each.min() < (1 - _PENALTY_FRACTION) * each.max()
            for each in rewarded
            if len(each)
        )

    def rewarded_successes(self, rewards: np.ndarray) -> np.ndarray:
        """For each step, whether its reward stands for a success."""
        if self._request.success_reward is not None:
            return rewards.astype("f4") >= np.float32(self._request.success_reward)
        return (rewards > 0.5) & (not self._is_shaped(rewards))

    def end(self, rewards: np.ndarray, succeeded: bool | None, terminated: bool | None) -> End:
        """The episode's end. `succeeded` and `terminated` are None if the source lacks the flag."""
        if succeeded is None:
            succeeded = self._guess(rewards, terminated)
        return "success" if succeeded else "failure" if terminated else "timeout"

    def _guess(self, rewards: np.ndarray, terminated: bool | None) -> bool:
        rewarded, is_shaped = self.rewarded_successes(rewards), self._is_shaped(rewards)
        if self._request.success_reward is not None:
            return bool(rewarded[-1])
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
        self._request.warn(
            f"Some episodes with a reward are not successes, since {why}. If a last reward "
            "of R or more means success, import into a new run with success_reward=R."
        )
        return False

    def _is_shaped(self, rewards: np.ndarray) -> bool:
        """Whether rewards are shaped. One at every step is taken as a bonus for staying alive."""
        return self.is_dense or (len(rewards) > 2 and bool((rewards > 0).all()))
