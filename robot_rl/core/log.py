"""Words for the person at the terminal. They go to stderr, which leaves stdout to results."""

import sys
import time
from collections import deque

recently_said: deque[tuple[float, str]] = deque(maxlen=3)  # The console shows these too.


def say(text: str) -> None:
    recently_said.append((time.monotonic(), text))
    print(text, file=sys.stderr, flush=True)
