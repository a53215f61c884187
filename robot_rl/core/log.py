"""Words for the person at the terminal. They go to stderr, which leaves stdout to results."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
