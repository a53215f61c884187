"""Messages for the user. They go to stderr, which leaves stdout to results."""

import sys
import time
from collections import deque

recent_messages: deque[tuple[float, str]] = deque(maxlen=3)  # The console shows these too.


def log(text: str) -> None:
    recent_messages.append((time.monotonic(), text))
    print(text, file=sys.stderr, flush=True)
