"""On a shared machine, the processes that drive the arm go before the learner."""

import contextlib
import os
from pathlib import Path


def give_way() -> None:
    """Leaves this process only the CPU time that no other wants, where the system allows it."""
    with contextlib.suppress(AttributeError, OSError):
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))
        # Linux may share time between terminal sessions first. Under `train`, this one is ours.
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text("19")
