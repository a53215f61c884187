"""The learning curve, as a picture."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robot_rl.core.files import write_atomically
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.metrics import RECENT_EPISODES, is_autonomous_success, shares

_LINES = {
    "unaided_success": {"label": "unaided success", "color": "tab:blue", "linewidth": 2.5},
    "assisted_success": {"label": "assisted success", "color": "tab:orange"},
    "operator_steps": {"label": "operator's share of steps", "color": "gray", "linestyle": "--"},
}


def draw_learning_curve(task: str, online: Sequence[EpisodeSummary], path: Path) -> None:
    minutes = np.cumsum([episode.steps * episode.period_s / 60 for episode in online])
    # An episode that a stop or the budget cut short is neither a success nor a failure.
    finished = [(m, e) for m, e in zip(minutes, online, strict=True) if e.end != "abort"]
    episodes = [episode for _, episode in finished]
    recent = [
        shares(episodes[max(0, i + 1 - RECENT_EPISODES) : i + 1]) for i in range(len(episodes))
    ]
    figure = Figure(figsize=(7, 5), dpi=130, layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    for name, style in _LINES.items():
        top.plot([m for m, _ in finished], [values[name] for values in recent], **style)  # type: ignore[arg-type]
    top.set_title(f"{task}: practice, judged by classifier and operator", parse_math=False)
    top.set(ylim=(-0.03, 1.03), ylabel=f"last {RECENT_EPISODES} episodes")
    top.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(
        *top.get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=3
    )
    cycles = [(m, e.steps * e.period_s) for m, e in finished if is_autonomous_success(e)]
    bottom.plot([m for m, _ in cycles], [s for _, s in cycles], ".", color="tab:blue")
    bottom.set(xlabel="robot minutes", ylabel="unaided cycle (s)", xlim=(0, minutes[-1]), ylim=0)
    _save(figure, path)


def draw_returns(task: str, returns: Sequence[tuple[int, float]], path: Path) -> None:
    """For Gymnasium. Each return comes with the step at which its episode ended."""
    steps, values = np.transpose(returns)
    recent = [values[max(0, i + 1 - RECENT_EPISODES) : i + 1].mean() for i in range(len(values))]
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, values, ".", color="tab:blue", alpha=0.25, label="an episode")
    axes.plot(steps, recent, color="tab:blue", linewidth=2.5, label=f"the last {RECENT_EPISODES}")
    axes.set_title(f"{task}: practice, with exploration", parse_math=False)
    axes.set(xlabel="steps", ylabel="return", xlim=(0, steps[-1]))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(path, picture.getvalue())
