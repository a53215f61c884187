"""Fits the classifier on some episodes, calibrates it on others, and tests it on the rest."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.settings import ClassifierSettings
from robot_rl.reward_classifiers.calibration import (
    Scored,
    calibrated_threshold,
    confirmed_scores,
    count_errors,
    holds,
)
from robot_rl.reward_classifiers.model import SuccessNet

MIN_SUCCESSES = 3  # One each to fit, calibrate and test.
_HELD_OUT_SHARE = 0.2  # For calibration, and as much again for the test.
_FRAMES_PER_CLASS = 32


@dataclass(frozen=True, eq=False)
class Labelled:
    episode: Episode
    labels: np.ndarray
    copies: Sequence[np.ndarray]  # Features: as recorded, then augmented.


def train_classifier(
    recording: Sequence[Labelled],
    settings: ClassifierSettings,
    rng: np.random.Generator,
    on_update: Callable[[int], None] = lambda done: None,
) -> tuple[Bundle, dict[str, Any]]:
    """The classifier, and its report on episodes that neither fit nor threshold has seen."""
    fit, calibration, test = split(recording, rng)
    net = _fit(fit, settings.updates, rng, on_update)
    calibration_scores = [_scored(net, item, settings) for item in calibration]
    threshold = calibrated_threshold(calibration_scores)
    if not any((e.scores[e.labels] > threshold).any() for e in calibration_scores):
        raise InputError(
            "the classifier accepts none of the held-out successes, so training would earn no "
            "reward. Check classifier.condition and that the cameras can see success, or record "
            "more episodes."
        )
    errors = count_errors([_scored(net, item, settings) for item in test], threshold)
    parts = {"fit": fit, "calibration": calibration, "test": test}
    report = {
        "threshold": float(expit(threshold)),
        "confirm_frames": settings.confirm_frames,
        "test": errors,
        "false_successes_per_episode": errors["false_successes"] / errors["episodes"],
        "split": {name: [item.episode.id for item in part] for name, part in parts.items()},
    }
    facts = {
        "threshold_logit": threshold,
        "confirm_frames": settings.confirm_frames,
        "condition": dataclasses.asdict(settings.condition) if settings.condition else None,
    }
    return Bundle(net.to_arrays(), facts), report


def split(
    recording: Sequence[Labelled], rng: np.random.Generator
) -> tuple[list[Labelled], list[Labelled], list[Labelled]]:
    """Whole episodes, since neighbouring frames are near copies. Each part gets both outcomes."""
    fit: list[Labelled] = []
    calibration: list[Labelled] = []
    test: list[Labelled] = []
    for outcome in (True, False):
        group = [item for item in recording if item.labels.any() == outcome]
        group = [group[index] for index in rng.permutation(len(group))]
        held_out = max(1, round(_HELD_OUT_SHARE * len(group))) if len(group) >= MIN_SUCCESSES else 0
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
    classes = np.flatnonzero(~labels), np.flatnonzero(labels)
    targets = torch.tensor([0.0, 1.0]).repeat_interleave(_FRAMES_PER_CLASS)
    torch.manual_seed(int(rng.integers(2**31)))
    net = SuccessNet(cameras=frames[0].shape[0], channels=frames[0].shape[-1])
    optimiser = torch.optim.AdamW(net.parameters(), lr=1e-3, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    for update in range(updates):
        rows = np.concatenate([rng.choice(members, _FRAMES_PER_CLASS) for members in classes])
        logits = net(torch.from_numpy(np.stack([frames[row] for row in rows])))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        on_update(update + 1)
    return net.eval()


def _scored(net: SuccessNet, item: Labelled, settings: ClassifierSettings) -> Scored:
    frames = range(len(item.labels))
    allowed = [holds(settings.condition, item.episode.observation(frame)) for frame in frames]
    logits = np.where(allowed, net.logits(item.copies[0]), -np.inf)
    return Scored(confirmed_scores(logits, settings.confirm_frames), item.labels)
