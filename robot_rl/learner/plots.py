"""Draws the learning curve as a PNG file."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robot_rl.core.files import write_atomically
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import RECENT_EPISODES, learning_curves, rolling_windows
from robot_rl.data.verdicts import described, judge_of, verdict_figures

_LINES: dict[str, dict] = {
    "unaided_success": {"label": "autonomous success", "color": "tab:blue", "linewidth": 2.5},
    "true_success": {"label": "the same, by the simulator", "color": "black", "linestyle": ":"},
    "assisted_success": {"label": "success with intervention", "color": "tab:orange"},
    "operator_steps": {"label": "intervention rate", "color": "gray", "linestyle": "--"},
}


def draw_learning_curve(
    task: str, recorded: Sequence[EpisodeSummary], labels: Labels, path: Path
) -> None:
    online, judge = [labels.effective(episode) for episode in recorded], judge_of(recorded)
    curves, minutes = learning_curves(online), sum(e.steps * e.period_s for e in online) / 60
    figure = Figure(figsize=(7, 5), dpi=130, layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    for name, style in _LINES.items():
        if any(value is not None for value in curves[name]):
            top.plot(curves["minutes"], np.array(curves[name], float), **style)
    figure.suptitle(f"{task}: online training, judged by the {judge}", parse_math=False)
    if judge == "classifier":
        top.set_title(textwrap.fill(described(verdict_figures(recorded, labels)), 100), fontsize=8)
    top.set(ylim=(-0.03, 1.03), ylabel=f"last {RECENT_EPISODES} episodes")
    top.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    bottom.plot(curves["minutes"], np.array(curves["cycle_s"], float), ".", color="tab:blue")
    bottom.set(xlabel="robot minutes", ylabel="cycle time (s)", xlim=(0, minutes), ylim=0)
    _save(figure, path)


def draw_returns(task: str, returns: Sequence[tuple[int, float]], path: Path) -> None:
    """Plots a Gymnasium task's returns, each given with the step at which its episode ended."""
    steps, values = np.transpose(returns)
    recent = [values[window].mean() for window in rolling_windows(len(values))]
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, values, ".", color="tab:blue", alpha=0.25, label="an episode")
    axes.plot(steps, recent, color="tab:blue", linewidth=2.5, label=f"the last {RECENT_EPISODES}")
    axes.set_title(f"{task}: online training, with exploration", parse_math=False)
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
