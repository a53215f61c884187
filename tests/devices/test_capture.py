import pytest

from robot_rl.devices.capture import CaptureClock


@pytest.mark.parametrize(
    ("lags_s", "times_s"),
    [
        ([None, -5, 3, 0.6], [100, 100, 100, 100]),
        ([0.25, 3, -5, None], [99.75, 97, 100, 100]),
    ],
    ids=["never agrees", "agrees, then is late"],
)
def test_a_clock_is_trusted_once_it_has_agreed_with_ours(monkeypatch, lags_s, times_s):
    monkeypatch.setattr("time.monotonic", lambda: 100)
    clock = CaptureClock(stale_s=1)
    assert [clock.time_s(lag_s) for lag_s in lags_s] == times_s
