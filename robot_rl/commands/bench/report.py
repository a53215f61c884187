"""A table and a plot of every result in a bench's folder."""

import io
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robot_rl.commands.bench.job import FORMAT_VERSION
from robot_rl.core.errors import InputError
from robot_rl.core.files import read_json, write_atomically
from robot_rl.data.metrics import RECENT_EPISODES, rolling_windows

Result = dict[str, Any]
_HEADER = "Task | Keys | Robot minutes | Seeds | Successes, by seed | Mean cycle | Operator's steps"


def report(folder: Path) -> tuple[list[dict], str]:
    """Writes table.md and curves.png. Returns the table's rows, and its text."""
    results = [read_json(file, FORMAT_VERSION) for file in (folder / "results").glob("*.json")]
    if not results:
        raise InputError(f"there are no results in {folder / 'results'}.")
    results.sort(key=lambda r: (r["task"], r["variant"] != "default", r["variant"], r["seed"]))
    rows = _rows(results)
    lines = [_HEADER, " | ".join(["---"] * (_HEADER.count("|") + 1)), *map(_line, rows)]
    table = "\n".join(f"| {line} |" for line in lines)
    write_atomically(folder / "table.md", f"{table}\n".encode())
    write_atomically(folder / "curves.png", _curves(results))
    return rows, table


def _rows(results: list[Result]) -> list[dict]:
    rows = []
    for (task, variant), group in itertools.groupby(results, lambda r: (r["task"], r["variant"])):
        points = [(r["seed"], each) for r in group for each in r["evaluations"]]
        for minutes in sorted({each["robot_minutes"] for _, each in points}):
            seeds = [_figures(seed, e) for seed, e in points if e["robot_minutes"] == minutes]
            rows.append({"task": task, "keys": variant, "robot_minutes": minutes, "seeds": seeds})
    return rows


def _figures(seed: int, evaluation: Result) -> dict:
    trials, train = evaluation["eval"], evaluation["train"]
    figures = {name: trials[name] for name in ("successes", "episodes", "mean_cycle_s")}
    return {"seed": seed, **figures, "operator_share": train["human_steps"] / (train["steps"] or 1)}


def _line(row: dict) -> str:
    seeds = row["seeds"]
    cycles_s = [seed["mean_cycle_s"] for seed in seeds if seed["mean_cycle_s"] is not None]
    cells = [
        row["task"],
        row["keys"],
        f"{row['robot_minutes']:g}",
        ", ".join(str(seed["seed"]) for seed in seeds),
        ", ".join(f"{seed['successes']}/{seed['episodes']}" for seed in seeds),
        f"{np.mean(cycles_s):.1f} s" if cycles_s else "",
        ", ".join(f"{seed['operator_share']:.0%}" for seed in seeds),
    ]
    return " | ".join(cell.replace("|", "\\|") for cell in cells)


def _curves(results: list[Result]) -> bytes:
    tasks = list(dict.fromkeys(result["task"] for result in results))
    variants = list(dict.fromkeys(result["variant"] for result in results))
    variants.sort(key="default".__ne__)
    size = (max(7, 4.5 * len(tasks)), 3.8 + 0.2 * len(variants))
    figure = Figure(figsize=size, dpi=130, layout="constrained")
    panels = dict(zip(tasks, figure.subplots(1, len(tasks), squeeze=False)[0], strict=True))
    handles = {}
    for result in results:
        axes, colour = panels[result["task"]], f"C{variants.index(result['variant'])}"
        axes.plot(*_online_success(result), color=colour, linewidth=1, alpha=0.6)
        trials = [each["eval"] for each in result["evaluations"]]
        minutes = [each["robot_minutes"] for each in result["evaluations"]]
        rates = [each["successes"] / each["episodes"] for each in trials]
        (handles[result["variant"]],) = axes.plot(minutes, rates, "o", color=colour, clip_on=False)
    for task, axes in panels.items():
        axes.set_title(task, parse_math=False)
        axes.set(xlabel="robot minutes", ylabel="autonomous success", xlim=0, ylim=(-0.03, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    title = f"Dots: evaluations. Lines: each seed's last {RECENT_EPISODES} online episodes."
    labels = [variant.replace("$", r"\$") for variant in variants]
    shown = [handles[variant] for variant in variants]
    figure.legend(shown, labels, title=title, frameon=False, loc="outside lower center")
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


def _online_success(result: Result) -> tuple[np.ndarray, list[float]]:
    """Robot minutes, and the rolling rate of autonomous success, after each online episode."""
    steps, human_steps, ends = (
        np.array(result["practice"][name]) for name in ("steps", "human_steps", "end")
    )
    is_finished = np.array([end != "abort" for end in ends], bool)
    minutes = np.cumsum(steps) / result["config"]["task"]["control_hz"] / 60
    is_success = np.array([end == "success" for end in ends], bool)
    autonomous = (is_success & (human_steps == 0))[is_finished]
    return minutes[is_finished], [autonomous[w].mean() for w in rolling_windows(len(autonomous))]
