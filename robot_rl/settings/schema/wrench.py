"""The keys under `task.wrench` and `rig.wrench_limits`. See configs/task/object_flip.yaml."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.settings.schema import types as t


@dataclass(frozen=True)
class WrenchLimits:
    force_n: t.Positive  # On each axis, as is the torque.
    torque_nm: t.Positive
    speed_m_s: Annotated[float, t.Range(0, 2, low_allowed=False)]
    speed_rad_s: Annotated[float, t.Range(0, 6, low_allowed=False)]

    @property
    def per_axis(self) -> np.ndarray:
        return np.repeat([self.force_n, self.torque_nm], 3)

    def require_within(self, rig: "WrenchLimits") -> None:
        for name, asked in vars(self).items():
            if asked > (bound := getattr(rig, name)):
                raise InputError(
                    f"task.wrench.{name} is {asked:g}, above rig.wrench_limits.{name} of "
                    f"{bound:g}. Lower the task's, or raise the rig's."
                )
