"""On a shared machine, the processes that drive the arm go before the learner."""

import contextlib
import os
from pathlib import Path

# A third of an ordinary process's share. Much less, and a busy machine starves the learner.
NICE = 5


def lower_priority() -> None:
    """Lowers every thread but the first, which serves the link and handles signals."""
    with contextlib.suppress(OSError):
        for thread in {int(path.name) for path in Path("/proc/self/task").iterdir()}:
            if thread != os.getpid():
                _lower(thread)
        # Linux may share time between terminal sessions first. Under `train`, this one is ours.
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text(str(NICE))


def _lower(thread: int) -> None:
    with contextlib.suppress(OSError):  # It may have ended.
        os.setpriority(os.PRIO_PROCESS, thread, max(NICE, os.getpriority(os.PRIO_PROCESS, thread)))
        os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))  # It interrupts no other.
