"""Fits one member of the classifier's ensemble."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from robot_rl.core.state_dict import Arrays
from robot_rl.reward_classifiers.labelled import Labelled
from robot_rl.reward_classifiers.model import pose_errors
from robot_rl.reward_classifiers.network import SpatialHead
from robot_rl.vision.device import best_device

_FRAMES_PER_CLASS, _LEARNING_RATE = 16, 5e-3
_HARD_FRAMES, _HARD_FRACTION = 6, 0.3  # An episode's last frames with no success, and their weight.
_LOOSE_FRAMES_PER_EPISODE = 10


def fit_head(
    episodes: Sequence[Labelled],
    successes: Arrays,
    updates: int,
    rng: np.random.Generator,
    on_update: Callable[[], None],
) -> SpatialHead:
    copies = [(item, copy) for item in episodes for copy in item.copies]
    frames = [frame for _, copy in copies for frame in copy]
    labels = np.concatenate([item.labels for item, _ in copies])
    weights = np.concatenate([_frame_weights(item) / len(item.copies) for item, _ in copies])
    poses = np.concatenate([item.episode.tool_poses for item, _ in copies])
    draws = [
        rng.choice(rows, (updates, _FRAMES_PER_CLASS), p=weights[rows] / weights[rows].sum())
        for rows in map(np.flatnonzero, (~labels, labels))
    ]
    device = best_device()
    errors = pose_errors(poses, successes).to(device)
    resident = None if device.type == "cpu" else torch.from_numpy(np.stack(frames)).to(device)
    targets = torch.tensor([[0.0] * 2, [1.0] * 2]).repeat_interleave(_FRAMES_PER_CLASS, 0)
    torch.manual_seed(int(rng.integers(2**31)))
    head = SpatialHead(frames[0].shape[0], frames[0].shape[-1], errors.shape[1]).to(device)
    optimiser = torch.optim.AdamW(
        head.parameters(), lr=_LEARNING_RATE, weight_decay=0.01, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    for rows in np.hstack(draws).tolist():
        if resident is None:  # On the CPU, that would only be a second copy.
            batch = torch.from_numpy(np.stack([frames[row] for row in rows]))
        else:
            batch = resident[rows]
        seen = head(batch.float())
        logits = torch.hstack([head.logits(seen), head.logits(seen, errors[rows])])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets.to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        on_update()
    return head.cpu().eval()  # Inference on single frames gains nothing from a GPU.


def _frame_weights(item: Labelled) -> np.ndarray:
    """Each episode weighs the same in each class, so that one verdict is not lost among frames."""
    if item.is_loose_frames:
        return np.full(len(item.labels), 1 / _LOOSE_FRAMES_PER_EPISODE)
    weights = item.labels / max(1, item.labels.sum())
    if len(negatives := np.flatnonzero(~item.labels)):
        hard = negatives[-_HARD_FRAMES:]
        weights[negatives] += (1 - _HARD_FRACTION) / len(negatives)
        weights[hard] += _HARD_FRACTION / len(hard)
    return weights
