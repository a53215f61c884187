"""The Compare tab: several runs' curves and evaluations, and the settings in which they differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robot_rl.console.run_routes import RunRoutes
from robot_rl.data.metrics import rolling_windows
from robot_rl.settings.trees import Tree, leaves

_CURVES = "minutes", "unaided_success", "operator_steps", "judge", "robot_minutes", "evaluations"


def comparison(runs: Sequence[RunRoutes], settings: Sequence[Tree]) -> dict[str, Any]:
    shown = []
    for routes in runs:
        own = routes.progress()
        shown.append(
            {key: own[key] for key in (*_CURVES, "damage")}
            | {"name": routes.site.run, "cycle_s": _recent_means(own["cycle_s"])}
        )
    return {"runs": shown, "differences": differences(settings)}


def differences(settings: Sequence[Tree]) -> Mapping[str, list]:
    """For each key that differs, each run's value. Where an agent or a task differs, so do many."""
    flat = [dict(leaves(tree)) for tree in settings]
    rows = {key: [own.get(key) for own in flat] for each in flat for key in each}
    found = {key: row for key, row in rows.items() if row.count(row[0]) < len(row)}
    return dict(sorted(found.items(), key=lambda item: not item[0].endswith(".name")))


def _recent_means(cycles_s: Sequence[float | None]) -> list[float | None]:
    """Dots of several runs would hide each other."""
    known = ([each for each in cycles_s[at] if each] for at in rolling_windows(len(cycles_s)))
    return [round(float(np.mean(each)), 2) if each else None for each in known]
