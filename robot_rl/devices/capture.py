"""What a driver yields, and when it was captured."""

import time
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Capture:
    pixels: np.ndarray  # RGB, as large as the source makes it. Valid until the next capture.
    mark: float | None  # A frame number or a time stamp, which reveals a repeat.
    lag_s: float | None  # Since capture, if the source's clock is right.


# A string says why there is no capture just now.
Captures = Generator[Capture | str, None, None]


class CaptureClock:
    """Puts captures on this machine's monotonic clock.

    A source's clock is trusted once it has agreed with ours. From then on a lag is a real delay.
    """

    def __init__(self, stale_s: float) -> None:
        self._agreement_s = stale_s / 2  # So that an offset alone makes no frame stale.
        self._trusted = False

    def time_s(self, lag_s: float | None) -> float:
        now_s = time.monotonic()
        if lag_s is None or lag_s < 0:
            return now_s
        self._trusted = self._trusted or lag_s <= self._agreement_s
        return now_s - lag_s if self._trusted else now_s


def mode_name(width_px: float, height_px: float, fps: float) -> str:
    return f"{width_px:g}x{height_px:g} at {fps:g} fps"
