"""The Progress tab's curves, and plain hints for when they look wrong."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robot_rl.core.episode import RECENT_EPISODES
from robot_rl.data import verdicts
from robot_rl.data.evaluations import EvaluationDirectory
from robot_rl.data.index import IndexedEpisode
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import learning_curves, rates
from robot_rl.learner.stalls import stall_message
from robot_rl.settings.trees import Tree

_MIN_EPISODES = 10  # With fewer, a rate means little.
_UNREWARDED_MINUTES, _BEHIND_MINUTES = 2.0, 1.0
_INTERVENTION_FRACTION, _CORRECTED_FRACTION, _FAULT_FRACTION = 0.7, 0.2, 0.3
_VALUE_ERROR = 0.2


def progress(
    episodes: Sequence[IndexedEpisode],
    values: Mapping[int, float],
    control_hz: float,
    is_training: bool,
    max_return: float = 1.0,
) -> dict[str, Any]:
    """Returns what the tab shows. `values` are the critic's mean values, by learned steps."""
    steps_per_minute = 60 * control_hz
    online = [episode for episode in episodes if episode.recorded.kind == "online"]
    finished = [episode for episode in online if episode.effective.end != "abort"]
    curves = learning_curves([episode.effective for episode in online])
    now = sum(episode.recorded.steps for episode in online) / steps_per_minute
    ends = zip(curves["minutes"], finished, strict=True)
    rewarded_at = max((at for at, episode in ends if episode.effective.end == "success"), default=0)
    behind = now - max(values, default=0) / steps_per_minute if is_training else 0.0
    latest = finished[-RECENT_EPISODES:]
    hints = list(_hints(latest, now - rewarded_at, behind, [*values.values()], max_return))
    effective = [episode.effective for episode in finished]
    stall = stall_message(effective, has_operator=True)
    recorded = [episode.recorded for episode in online]
    checked = verdicts.verdict_figures(recorded, Labels({e.recorded.id: e.review for e in online}))
    judge, parting = verdicts.judge_of(recorded), verdicts.parting_message(effective)
    return curves | {
        "judge": judge,
        "verdicts": verdicts.described(checked) if judge == "classifier" else "",
        "robot_minutes": now,
        "episodes": len(online),
        "window": RECENT_EPISODES,
        "value_minutes": [steps / steps_per_minute for steps in values],
        "values": list(values.values()),
        "hints": [hint for hint in (parting, *hints, None if hints else stall) if hint],
    }


def evaluation_row(evaluation: EvaluationDirectory, usual_scene: Tree | None) -> dict[str, Any]:
    """Its result, and the keys in which its scene differed from the run's own."""
    result = evaluation.load_result()
    trials, scene = result.pop("trials", []), result.get("scene", {})
    usual = {key: value for key, value in (usual_scene or {}).items() if key in scene}
    return result | {
        "name": evaluation.path.name,
        "assisted": sum(bool(trial.get("human_steps")) for trial in trials),
        "has_trials": evaluation.episodes_dir.exists(),
        "scene_changes": {key: scene[key] for key in usual if scene[key] != usual[key]},
    }


def _hints(
    latest: Sequence[IndexedEpisode],
    unrewarded_minutes: float,
    behind_minutes: float,
    values: Sequence[float],
    max_return: float,
) -> Iterator[str]:
    if unrewarded_minutes >= _UNREWARDED_MINUTES:
        yield (
            f"No reward for {unrewarded_minutes:.1f} robot minutes. Intervene and finish a few "
            "episodes. If the classifier misses those too, label them yourself and retrain it."
        )
    if behind_minutes >= _BEHIND_MINUTES:
        yield (
            f"The learner is {behind_minutes:.1f} robot minutes behind, so the arm runs with "
            "old weights. Pause to let it catch up, or give it more CPU."
        )
    if values and not -_VALUE_ERROR <= values[-1] <= max_return + _VALUE_ERROR:
        yield (
            f"The value estimate is {values[-1]:.2f}, but no return lies outside 0 to "
            f"{max_return:g}. If it stays there, the critic is diverging: try a lower "
            "agent.learning_rate in a new run."
        )
    if len(latest) < _MIN_EPISODES:
        return
    recent, corrected = rates([e.effective for e in latest]), sum(e.is_corrected for e in latest)
    if recent["operator_steps"] >= _INTERVENTION_FRACTION:
        yield (
            f"{recent['operator_steps']:.0%} of recent steps were interventions. The policy learns "
            "from its own mistakes too: correct it briefly, and let go."
        )
    if corrected >= _CORRECTED_FRACTION * len(latest):
        yield (
            f"You corrected the classifier in {corrected} of the last {len(latest)} episodes. "
            "It retrains itself on those verdicts. If that does not help, record near misses."
        )
    if recent["faults"] >= _FAULT_FRACTION:
        yield (
            f"{recent['faults']:.0%} of recent episodes ended in a fault. Review shows each one's "
            "cause."
        )
