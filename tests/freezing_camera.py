import time
from pathlib import Path

import numpy as np


class FreezingCamera:
    """Noisy, until the file `switch` exists. Then it repeats its last frame."""

    def __init__(self, switch):
        self._switch, self._rng, self._frame = Path(switch), np.random.default_rng(0), None

    def read(self):
        time.sleep(1 / 30)
        if self._frame is None or not self._switch.exists():
            self._frame = self._rng.integers(100, 120, (128, 128, 3), np.uint8)
        return self._frame
