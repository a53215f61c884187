"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import itertools
import sys
import time

import rich.console
import rich.progress
from rich.table import Column
from typing_extensions import Self

from robot_rl.core.log import log

_LOG_EVERY_S = 10.0


class Progress:
    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self._count = title, total, itertools.count(1)
        self._logged_at_s = time.monotonic()
        self._unlogged: str | None = None
        self._bar = None
        if sys.stderr.isatty():
            self._bar = rich.progress.Progress(
                rich.progress.TextColumn(f"{title:<10}", style="bold"),
                rich.progress.BarColumn(bar_width=10),
                rich.progress.TextColumn("{task.description}", markup=False, table_column=Column()),
                rich.progress.TimeElapsedColumn(),
                console=rich.console.Console(stderr=True),
                refresh_per_second=2,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
        elif self._unlogged:
            log(self._unlogged)

    def advance(self) -> None:
        self.update(next(self._count))

    def update(self, done: int, detail: str = "") -> None:
        detail = detail or f"{done}/{self._total}"
        if self._bar:
            self._bar.update(self._task, completed=done, description=detail)
            return
        self._unlogged = f"{self._title}: {detail}"
        if time.monotonic() - self._logged_at_s >= _LOG_EVERY_S:
            log(self._unlogged)
            self._logged_at_s, self._unlogged = time.monotonic(), None
