import subprocess
import sys

from builders import DEADLINE_S

SWALLOWED = """
import signal, time
from robot_rl.core.stopping import interrupt_on_signals

class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

interrupt_on_signals()
try:
    Unlucky()
    time.sleep(60)
except KeyboardInterrupt:
    print("stopped")
"""


def test_a_stop_that_lands_in_a_finaliser_still_stops_and_shows_no_traceback():
    done = subprocess.run(
        [sys.executable, "-c", SWALLOWED], capture_output=True, text=True, timeout=DEADLINE_S
    )
    assert (done.stdout, done.stderr) == ("stopped\n", "")
