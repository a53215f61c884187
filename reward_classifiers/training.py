"""Fits the classifier on some episodes, calibrates it on others, and tests it on the rest."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.reward_classifiers.calibration import (
    Scored,
    calibrated_threshold,
    count_errors,
    episode_scores,
)
from robot_rl.reward_classifiers.model import SuccessNet
from robot_rl.settings.schema.reward import Criterion
from robot_rl.settings.schema.root import ClassifierSettings
from robot_rl.vision.device import best_device

MIN_SUCCESSES = 3  # One each to fit, calibrate and test.
_HELD_OUT_FRACTION = 0.2  # For calibration, and as much again for the test.
_FRAMES_PER_CLASS = 32
_DISPUTED_FRACTION = 0.25  # Of each class in a batch, or a few disputed frames are rarely drawn.


@dataclass(frozen=True, eq=False)
class Labelled:
    episode: Episode
    labels: np.ndarray
    copies: Sequence[np.ndarray]  # Features: as recorded, then augmented.

    @property
    def may_be_held_out(self) -> bool:
        """True for a whole demonstration. Corrections and loose imported frames are all fitted."""
        origin = self.episode.origin
        return self.episode.kind == "demo" and not (origin and origin.labelled)

    @property
    def disputed(self) -> np.ndarray:
        """The frames of an online episode that the operator or classifier took for a success."""
        live = self.episode.success_probabilities
        passed = np.append(False, live > 0.5) if live is not None else False
        return (self.labels | passed) & (self.episode.kind == "online")


def train_classifier(
    recording: Sequence[Labelled],
    settings: ClassifierSettings,
    rng: np.random.Generator,
    on_update: Callable[[int], None] = lambda done: None,
    criterion: Criterion | None = None,
) -> tuple[StateDict, dict[str, Any]]:
    """Returns the classifier, and a report on episodes unseen in fitting and calibration."""
    fit, calibration, test = split(recording, rng)
    net = _fit(fit, settings.updates, rng, on_update)
    calibration_scores = [_scored(net, item, settings, criterion) for item in calibration]
    threshold = calibrated_threshold(calibration_scores)
    if not any((e.scores[e.labels] > threshold).any() for e in calibration_scores):
        raise InputError(
            "the classifier accepts none of the held-out successes, so training would earn no "
            "reward. Check classifier.condition, task.reward and that the cameras can see "
            "success, or record more episodes."
        )
    errors = count_errors([_scored(net, item, settings, criterion) for item in test], threshold)
    parts = {"fit": fit, "calibration": calibration, "test": test}
    report = {
        "threshold": float(expit(threshold)),
        "confirm_frames": settings.confirm_frames,
        "test": errors,
        "false_successes_per_episode": errors["false_successes"] / errors["episodes"],
        "split": {name: [item.episode.id for item in part] for name, part in parts.items()},
    }
    metadata = {
        "threshold_logit": threshold,
        "confirm_frames": settings.confirm_frames,
        "condition": dataclasses.asdict(settings.condition) if settings.condition else None,
    }
    return StateDict(net.to_arrays(), metadata), report


def split(
    recording: Sequence[Labelled], rng: np.random.Generator
) -> tuple[list[Labelled], list[Labelled], list[Labelled]]:
    """Splits into fit, calibration and test by episode, since nearby frames are near copies."""
    fit = [item for item in recording if not item.may_be_held_out]
    demos = [item for item in recording if item.may_be_held_out]
    calibration: list[Labelled] = []
    test: list[Labelled] = []
    for outcome in (True, False):
        group = [item for item in demos if item.labels.any() == outcome]
        group = [group[index] for index in rng.permutation(len(group))]
        held_out = (
            max(1, round(_HELD_OUT_FRACTION * len(group))) if len(group) >= MIN_SUCCESSES else 0
        )
        calibration += group[:held_out]
        test += group[held_out : 2 * held_out]
        fit += group[2 * held_out :]
    return fit, calibration, test


def _fit(
    episodes: Sequence[Labelled],
    updates: int,
    rng: np.random.Generator,
    on_update: Callable[[int], None],
) -> SuccessNet:
    frames = [frame for item in episodes for copy in item.copies for frame in copy]
    labels = np.concatenate([item.labels for item in episodes for _ in item.copies])
    disputed = np.concatenate([item.disputed for item in episodes for _ in item.copies])
    classes = [
        (rows, _frame_weights(disputed[rows])) for rows in map(np.flatnonzero, (~labels, labels))
    ]
    device = best_device()
    resident = None if device.type == "cpu" else torch.from_numpy(np.stack(frames)).to(device)
    targets = torch.tensor([0.0, 1.0], device=device).repeat_interleave(_FRAMES_PER_CLASS)
    torch.manual_seed(int(rng.integers(2**31)))
    net = SuccessNet(cameras=frames[0].shape[0], channels=frames[0].shape[-1]).to(device)
    optimiser = torch.optim.AdamW(net.parameters(), lr=1e-3, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    for update in range(updates):
        rows = np.concatenate(
            [rng.choice(each, _FRAMES_PER_CLASS, p=weights) for each, weights in classes]
        )
        if resident is None:  # On the CPU, that would only be a second copy.
            logits = net(torch.from_numpy(np.stack([frames[row] for row in rows])))
        else:
            logits = net(resident[rows.tolist()])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        on_update(update + 1)
    return net.cpu().eval()  # Inference on single frames gains nothing from a GPU.


def _frame_weights(disputed: np.ndarray) -> np.ndarray | None:
    """The probability of drawing each frame, or None if all are equally likely."""
    if not 0 < disputed.mean() < _DISPUTED_FRACTION:
        return None
    rest = 1 - _DISPUTED_FRACTION
    return np.where(disputed, _DISPUTED_FRACTION / disputed.sum(), rest / (~disputed).sum())


def _scored(
    net: SuccessNet, item: Labelled, settings: ClassifierSettings, criterion: Criterion | None
) -> Scored:
    logits, rule = net.logits(item.copies[0]), (settings.condition, settings.confirm_frames)
    return Scored(episode_scores(logits, item.episode, *rule, criterion), item.labels)
