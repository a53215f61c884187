import numpy as np
import pytest

from robot_rl.core import rate


class FakeTime:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += duration_s


def periods_s(monkeypatch, work_s):
    clock = FakeTime()
    monkeypatch.setattr(rate, "time", clock)
    limiter, commands_s = rate.RateLimiter(0.1), []
    for duration_s in [0, *work_s]:
        clock.sleep(duration_s)
        limiter.wait_for_cycle()
        commands_s.append(clock.now_s)
        limiter.wait_for_sensors()
    return np.diff(commands_s)


@pytest.mark.parametrize(
    ("work_s", "expected_s"),
    [
        ([0.01, 0.03, 0.0], [0.1, 0.1, 0.1]),
        ([0.0] * 9 + [0.055, 0.02], [0.1] * 9 + [0.12, 0.1]),  # A late step is not made up for.
        ([3.035, 0.02], [3.1, 0.1]),  # After a pause, the command still gets its whole period.
    ],
)
def test_commands_keep_the_period_though_the_work_varies(monkeypatch, work_s, expected_s):
    assert periods_s(monkeypatch, work_s) == pytest.approx(expected_s)


def test_a_slow_policy_gets_its_readings_earlier(monkeypatch):
    assert periods_s(monkeypatch, [0.07] * 10)[2:] == pytest.approx(0.1)
