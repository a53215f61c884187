import numpy as np
import pytest

from robot_rl.core import metronome


class FakeTime:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += duration_s


@pytest.mark.parametrize(
    ("work_s", "periods_s"),
    [
        ([0.02, 0.07, 0.0], [0.1, 0.1, 0.1]),
        ([0.12, 0.02], [0.12, 0.1]),  # A late step is not made up for.
        ([3.0, 0.02], [3.1, 0.1]),  # After a pause, the command still gets its whole period.
    ],
)
def test_ticks_keep_the_period_whatever_the_work_takes(monkeypatch, work_s, periods_s):
    clock = FakeTime()
    monkeypatch.setattr(metronome, "time", clock)
    beat, ticks_s = metronome.Metronome(0.1), [0.0]
    for duration_s in work_s:
        clock.sleep(duration_s)
        beat.tick()
        ticks_s.append(clock.now_s)
    assert np.diff(ticks_s) == pytest.approx(periods_s)
