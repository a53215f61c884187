"""The learner's figures as it goes: on the terminal, for the loggers and for the console."""

from collections.abc import Sequence
from typing import Any, Self

from robot_rl.core.progress import Progress
from robot_rl.data import metrics
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels
from robot_rl.data.learner_log import log_learning
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.logging import Loggers
from robot_rl.settings.schema.root import Settings

_LOOK_BACK = 400  # Episodes, among which each actor's recent ones are sought.


class LearnerReport(Progress):
    def __init__(self, run: RunDirectory, settings: Settings) -> None:
        super().__init__("train", settings.budget_steps)
        self._run, self._settings = run, settings

    def __enter__(self) -> Self:
        self._loggers = Loggers(self._run, self._settings)
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._loggers.close()

    def show(
        self,
        steps: int,
        learning: dict[str, float],
        online: Sequence[EpisodeSummary],
        verdicts: Labels,
    ) -> None:
        if "value" in learning:  # Cloning has no critic.
            log_learning(self._run.learner_log_file, steps, learning["value"])
        finished = [e for e in map(verdicts.effective, online[-_LOOK_BACK:]) if e.end != "abort"]
        if not finished or not learning:
            return
        recent = metrics.shares(finished[-metrics.RECENT_EPISODES :])
        groups: dict[str, Any] = {
            "recent": recent,
            "classifier": metrics.classifier_errors(online),
            "learner": learning,
        }
        names = {episode.actor for episode in finished}
        for name in names if len(names) > 1 else ():
            own = [episode for episode in finished if episode.actor == name]
            groups[f"actor_{name}"] = metrics.shares(own[-metrics.RECENT_EPISODES :])
        self._loggers.log(steps, groups)
        self.update(
            steps,
            f"{self._settings.task.robot_minutes(steps):.1f} min  "
            f"unaided {recent['unaided_success']:.0%}  assisted {recent['assisted_success']:.0%}"
            + (f"  value {learning['value']:.2f}" if "value" in learning else ""),
        )
