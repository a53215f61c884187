"""Where figures go as training proceeds: TensorBoard, and Weights & Biases if it is asked for."""

import contextlib
import os
import time
import uuid
from collections.abc import Mapping
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from robot_rl.core.files import write_atomically
from robot_rl.core.log import log
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.trees import as_tree

_WANDB_START_S = 20


class Loggers:
    def __init__(self, run: RunDirectory, settings: AnySettings) -> None:
        run.metrics_dir.mkdir(exist_ok=True)
        # SummaryWriter writes in a thread, which a full disk would kill, and then it would block.
        self._events = EventsWriter(str(run.metrics_dir / "events"))
        self._wandb: Any = None
        if settings.wandb.project:
            try:
                self._wandb = _start_wandb(run, settings)
            except Exception as error:
                self._give_up_wandb(error)

    def log(self, steps: int, groups: Mapping[str, Mapping[str, float]]) -> None:
        figures = {f"{group}/{key}": own[key] for group, own in groups.items() for key in own}
        for name, value in figures.items():
            event = Event(wall_time=time.time(), step=steps, summary=scalar(name, value))
            self._events.write_event(event)
        self._events.flush()
        if self._wandb:
            try:
                self._wandb.log(figures | {"steps": steps})
            except Exception as error:
                self._give_up_wandb(error)

    def close(self) -> None:
        self._events.close()
        if self._wandb:
            with contextlib.suppress(Exception):
                self._wandb.finish()

    def _give_up_wandb(self, error: Exception) -> None:
        """A logger is no reason to stop a robot."""
        log(f"Warning: training goes on without Weights & Biases: {error}")
        self._wandb = None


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
