"""What happens to a torque between crisp's control law and the motors."""

import numpy as np

_DRIVER_RATE_NM_S = 1000.0


class TorquePath:
    """The controller's rate limit, then its filter, then the driver's own rate limit."""

    def __init__(self, rate_hz: int) -> None:
        self.max_step_nm, self.new_weight = 0.5, 0.5
        self._driver_step_nm = _DRIVER_RATE_NM_S / rate_hz
        self._controller_nm, self._driver_nm = np.zeros(7), np.zeros(7)

    def restart_driver(self) -> None:
        """Zeroes the driver's torque. The controller keeps the torque that it stopped with."""
        self._driver_nm = np.zeros(7)

    def __call__(self, wanted_nm: np.ndarray) -> np.ndarray:
        step_nm = (wanted_nm - self._controller_nm).clip(-self.max_step_nm, self.max_step_nm)
        self._controller_nm += self.new_weight * step_nm
        step_nm = self._controller_nm - self._driver_nm
        self._driver_nm += step_nm.clip(-self._driver_step_nm, self._driver_step_nm)
        return self._driver_nm
