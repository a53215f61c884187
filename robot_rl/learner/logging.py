"""The learner's metrics: one stream to JSON lines, TensorBoard and Weights & Biases."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from robot_rl.core.files import write_atomically
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.data import metrics, verdicts
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.stalls import StallWatch
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree

_WANDB_START_S = 20
_LOOK_BACK_EPISODES = 400  # How far back to look for the recent episodes of each actor.


class Loggers:
    """Writes each scalar to every destination, under the tag `group/name`."""

    def __init__(self, run: RunDirectory, settings: AnySettings) -> None:
        run.metrics_dir.mkdir(exist_ok=True)
        self._log_file = run.learner_log_file
        # SummaryWriter writes in a thread, which a full disk would kill, and then it would block.
        self._events = EventsWriter(str(run.metrics_dir / "events"))
        self._wandb: Any = None
        if settings.wandb.project:
            with self._trying_wandb():
                self._wandb = _start_wandb(run, settings)

    def log(self, steps: int, groups: Mapping[str, Mapping[str, float]]) -> None:
        scalars = {f"{group}/{key}": own[key] for group, own in groups.items() for key in own}
        metrics.append_to_log(self._log_file, steps, scalars)
        for name, value in scalars.items():
            event = Event(wall_time=time.time(), step=steps, summary=scalar(name, value))
            self._events.write_event(event)
        self._events.flush()
        if self._wandb:
            with self._trying_wandb():
                self._wandb.log(scalars | {"steps": steps})

    def close(self) -> None:
        self._events.close()
        if self._wandb:
            with contextlib.suppress(Exception):
                self._wandb.finish()

    @contextlib.contextmanager
    def _trying_wandb(self) -> Iterator[None]:
        """Turns Weights & Biases off if it fails, so that it does not stop the robot."""
        try:
            yield
        except Exception as error:
            log(f"Warning: training goes on without Weights & Biases: {error}")
            self._wandb = None


class LearnerReport(Progress):
    """The progress bar of online training, which also logs the metrics that it shows."""

    def __init__(self, run: RunDirectory, settings: Settings) -> None:
        super().__init__("train", settings.budget_steps)
        self._settings, self._loggers = settings, Loggers(run, settings)
        self._stalls = StallWatch()
        self._warned_at = -metrics.RECENT_EPISODES

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._loggers.close()

    def show(
        self,
        steps: int,
        learning: dict[str, float],
        online: Sequence[EpisodeSummary],
        labels: Labels,
    ) -> None:
        """Reports the update's metrics in `learning`, and the recent rates of `online`."""
        latest = map(labels.effective, online[-_LOOK_BACK_EPISODES:])
        if not (finished := [episode for episode in latest if episode.end != "abort"]):
            self._loggers.log(steps, {"learner": learning})
            return
        self._stalls.check(finished, len(online), self._settings.operator.name != "none")
        is_due = len(online) >= self._warned_at + metrics.RECENT_EPISODES
        if is_due and (message := verdicts.parting_message(finished)):
            self._warned_at = len(online)
            log(message)
        recent = metrics.rates(finished[-metrics.RECENT_EPISODES :])
        groups: dict[str, Mapping[str, float]] = {"learner": learning, "recent": recent}
        groups["classifier"] = metrics.classifier_errors(online)
        checked = verdicts.verdict_figures(online, labels)
        groups["verdicts"] = {k: v for k, v in checked.items() if k != "false_interval"}
        names = {episode.actor for episode in finished}
        for name in names if len(names) > 1 else ():
            own = [episode for episode in finished if episode.actor == name]
            groups[f"actor_{name}"] = metrics.rates(own[-metrics.RECENT_EPISODES :])
        self._loggers.log(steps, groups)
        minutes = self._settings.task.robot_minutes(steps)
        self.update(steps, f"{minutes:.1f} min  {_status(recent, online, checked)}")


def _status(recent: dict[str, float], online: Sequence[EpisodeSummary], checked: dict) -> str:
    notes = [f"by the {verdicts.judge_of(online)}"]
    if "true_success" in recent:
        notes.append(f"truly {recent['true_success']:.0%}")
    if checked["sampled"]:
        notes.append(f"{checked['sampled_false']}/{checked['sampled']} checked were false")
    if checked["pending"]:
        notes.append(f"{checked['pending']} in Review")
    return (
        f"autonomous {recent['unaided_success']:.0%}  assisted {recent['assisted_success']:.0%}  "
        f"({', '.join(notes)})"
    )


def _start_wandb(run: RunDirectory, settings: AnySettings) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    id_file = run.metrics_dir / "wandb_id.txt"  # So that a resumed run stays one run there.
    if not id_file.exists():
        write_atomically(id_file, uuid.uuid4().hex[:12].encode())
    logger = wandb.init(
        **vars(settings.wandb),
        id=id_file.read_text().strip(),
        resume="allow",
        name=run.path.resolve().name,
        dir=run.metrics_dir,
        config=as_tree(settings),
        settings=wandb.Settings(console="off", quiet=True, init_timeout=_WANDB_START_S),
    )
    logger.define_metric("*", step_metric="steps")
    return logger
