"""The Progress tab's curves, and plain hints for when they look wrong."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robot_rl.data.index import Entry
from robot_rl.data.metrics import RECENT_EPISODES, is_autonomous_success, shares

_MIN_EPISODES = 10  # Before a share means anything.
_DRY_MINUTES, _BEHIND_MINUTES = 2.0, 1.0
_OPERATOR_FRACTION, _OVERRULED_FRACTION, _FAULT_FRACTION = 0.7, 0.2, 0.3
_VALUE_ERROR = 0.2


def progress(
    entries: Sequence[Entry],
    values: Mapping[int, float],
    control_hz: float,
    is_training: bool,
    most_return: float = 1.0,
) -> dict[str, Any]:
    """`values` are the critic's, by learned steps."""
    steps_per_minute = 60 * control_hz
    online = [entry for entry in entries if entry.recorded.kind == "online"]
    minutes = list(itertools.accumulate(e.recorded.steps / steps_per_minute for e in online))
    # An episode that was dropped or cut short is neither a success nor a failure.
    counted = [(m, e) for m, e in zip(minutes, online, strict=True) if e.effective.end != "abort"]
    episodes = [entry.effective for _, entry in counted]
    recent = [
        shares(episodes[max(0, last - RECENT_EPISODES) : last])
        for last in range(1, len(episodes) + 1)
    ]
    now = minutes[-1] if minutes else 0.0
    paid_at = max((m for m, entry in counted if entry.effective.end == "success"), default=0.0)
    behind = now - max(values, default=0) / steps_per_minute if is_training else 0.0
    latest = [entry for _, entry in counted[-RECENT_EPISODES:]]
    return {
        "robot_minutes": now,
        "episodes": len(online),
        "window": RECENT_EPISODES,
        "minutes": [m for m, _ in counted],
        **{
            name: [round(row[name], 3) for row in recent]
            for name in ("unaided_success", "assisted_success", "operator_steps")
        },
        "cycle_s": [e.steps * e.period_s if is_autonomous_success(e) else None for e in episodes],
        "value_minutes": [steps / steps_per_minute for steps in values],
        "values": list(values.values()),
        "hints": list(_hints(latest, now - paid_at, behind, list(values.values()), most_return)),
    }


def _hints(
    latest: Sequence[Entry],
    dry_minutes: float,
    behind_minutes: float,
    values: Sequence[float],
    most_return: float,
) -> Iterator[str]:
    if dry_minutes >= _DRY_MINUTES:
        yield (
            f"No reward for {dry_minutes:.1f} robot minutes. Take over and finish a few episodes. "
            "If the classifier misses those too, call the success yourself and retrain it."
        )
    if behind_minutes >= _BEHIND_MINUTES:
        yield (
            f"The learner is {behind_minutes:.1f} robot minutes behind, so the arm practises with "
            "old weights. Pause to let it catch up, or give it more CPU."
        )
    if values and not -_VALUE_ERROR <= values[-1] <= most_return + _VALUE_ERROR:
        yield (
            f"The value estimate is {values[-1]:.2f}, but no return lies outside 0 to "
            f"{most_return:g}. If it stays there, the critic is diverging: try a lower "
            "agent.learning_rate in a new run."
        )
    if len(latest) < _MIN_EPISODES:
        return
    recent, overruled = shares([e.effective for e in latest]), sum(e.is_overruled for e in latest)
    if recent["operator_steps"] >= _OPERATOR_FRACTION:
        yield (
            f"The operator drove {recent['operator_steps']:.0%} of recent steps. The policy learns "
            "from its own mistakes too: correct it briefly, and hand back."
        )
    if overruled >= _OVERRULED_FRACTION * len(latest):
        yield (
            f"The classifier was overruled in {overruled} of the last {len(latest)} episodes. "
            "Retrain it in Review."
        )
    if recent["faults"] >= _FAULT_FRACTION:
        yield (
            f"{recent['faults']:.0%} of recent episodes ended in a fault. Review shows each one's "
            "cause."
        )
