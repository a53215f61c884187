"""From a Gymnasium observation to the agent's row, and from that to an action."""

from collections.abc import Callable

import numpy as np

from robot_rl.agents.plain_agent import plain_action
from robot_rl.commands.gym.spaces import Named, Spaces
from robot_rl.core.errors import RobotRlError
from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.vision.soft_keypoints import soft_keypoints


class Inputs:
    def __init__(self, spaces: Spaces, trunk: StateDict | None, encoder: StateDict | None) -> None:
        self.spaces = spaces
        self._encode: Callable[[np.ndarray], np.ndarray] | None = None
        if trunk and encoder:
            from robot_rl.vision.encoder import Encoder  # With no images, PyTorch never loads.

            self._encode = Encoder(trunk, encoder)

    def rows(self, state: Named, images: Named) -> np.ndarray:
        """Each array has a row for each frame."""
        columns = [state[name] for name in self.spaces.field_sizes]
        if self._encode:
            frames = np.stack([images[name] for name in self.spaces.cameras], axis=1)
            columns.append(soft_keypoints(self._encode(frames)))
        return np.hstack(columns, dtype=np.float32)

    def row(self, state: Named, images: Named) -> np.ndarray:
        return self.rows(*({name: a[None] for name, a in own.items()} for own in (state, images)))[
            0
        ]


def choose(
    actor: Arrays, spaces: Spaces, row: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """Within the environment's bounds. With no `rng`, the likeliest action."""
    noise = rng.normal(size=spaces.action_size) if rng else np.zeros(spaces.action_size)
    if not np.isfinite(action := plain_action(actor, row, noise)).all():
        raise RobotRlError(
            "the policy's action is not finite, so it is not sent. The observation's largest "
            f"number is {np.abs(row).max():.2g}: scale it, if that is large."
        )
    return spaces.to_env(action)
