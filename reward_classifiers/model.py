"""The classifier of one direction: an ensemble of spatial heads, its threshold and condition."""

from collections.abc import Sequence

import numpy as np
import torch

from robot_rl.core.state_dict import Arrays, StateDict, prefixed, under
from robot_rl.reward_classifiers import format_1
from robot_rl.reward_classifiers.network import SpatialHead
from robot_rl.settings.schema.reward import Condition

MEMBERS = 4


def positions_m(tool_poses: np.ndarray) -> np.ndarray:
    """From rows of xyz and xyzw for each arm, to rows of xyz for each arm."""
    return tool_poses.reshape(len(tool_poses), -1, 7)[..., :3].reshape(len(tool_poses), -1)


def pose_errors(tool_poses: np.ndarray, successes: Arrays) -> torch.Tensor:
    """How far each tool is from where successes end, in units of their own spread."""
    errors = np.abs(positions_m(tool_poses) - successes["mean_m"]) / successes["spread_m"]
    return torch.tensor(np.log1p(errors), dtype=torch.float32)


def as_arrays(heads: Sequence[SpatialHead], successes: Arrays) -> Arrays:
    arrays = prefixed("successes", successes)
    for member, head in enumerate(heads):
        arrays |= prefixed(f"head{member}", head.state_dict())
    return arrays


def _tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


class Classifier:
    def __init__(self, state_dict: StateDict) -> None:
        arrays, metadata = state_dict.arrays, state_dict.metadata
        self.threshold_logit: float = metadata["threshold_logit"]
        self.confirm_frames: int = metadata["confirm_frames"]
        self.condition = Condition(**metadata["condition"]) if metadata["condition"] else None
        self._reads_pose = bool(metadata.get("reads_pose"))
        self._successes, self._heads = under("successes", arrays), []
        self._format_1 = {} if self._successes else _tensors(arrays)
        for member in range(MEMBERS if self._successes else 0):
            weights = under(f"head{member}", arrays)
            channels, coordinates = weights["detectors.weight"].shape[1], self._successes["mean_m"]
            head = SpatialHead(metadata["cameras"], channels, len(coordinates))
            head.load_state_dict(_tensors(weights))
            self._heads.append(head.eval())

    @torch.inference_mode()
    def member_logits(self, features: np.ndarray, tool_poses: np.ndarray) -> np.ndarray:
        """A row for each frame, and a column for each member of the ensemble."""
        maps = torch.from_numpy(features).float()
        if self._format_1:
            return format_1.logits(self._format_1, maps).expand(-1, MEMBERS).numpy()
        errors = pose_errors(tool_poses, self._successes) if self._reads_pose else None
        return torch.hstack([head.logits(head(maps), errors) for head in self._heads]).numpy()

    def logits(self, features: np.ndarray, tool_poses: np.ndarray) -> np.ndarray:
        return self.member_logits(features, tool_poses).mean(axis=1)
