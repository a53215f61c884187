"""Chooses the episodes on which the operator is asked for a verdict."""

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.data.labels import Asked
from robot_rl.settings.schema.root import VerdictSettings


def reason_to_ask(
    episode: Episode,
    is_doubtful: bool,
    given: int,
    budget_fraction: float,
    settings: VerdictSettings,
    rng: np.random.Generator,
) -> Asked | None:
    """`given` counts the run's verdicts, and `budget_fraction` is how far training has got."""
    is_drawn = rng.random() < settings.random_fraction
    if episode.judge != "classifier" or episode.end not in ("success", "timeout"):
        return None
    if given >= settings.max_count:
        return None
    if given < settings.first and episode.end == "success":
        return "first"
    if is_drawn:  # Before doubt, so that the sample is unbiased.
        return "random"
    # A classifier can still go wrong late, so half of the later verdicts are spread over the run.
    kept = (settings.max_count - settings.first) * (1 - budget_fraction) / 2
    return "doubtful" if is_doubtful and given < settings.max_count - kept else None
