"""A short move along the tool's axis, for recovery and homing. It passes through the guard."""

import asyncio
import time

import numpy as np

from robot_rl.controllers.bridge.guard import Guard
from robot_rl.core.errors import RobotRlError

_SPEED_M_S = 0.05
_STEP_S = 0.02
_SETTLE_S = 2.0


async def back_off(guard: Guard, distance_m: float, slack_m: float) -> None:
    """Moves the tool back by `distance_m`, to within `slack_m`. A negative distance is forwards."""
    start = guard.targets.read().pose
    goal = start.moved(np.array([0, 0, -distance_m, 0, 0, 0]))
    speed_m_s = min(_SPEED_M_S, guard.speed_limit_m_s)
    started_s, moved_m = time.monotonic(), 0.0
    try:
        while moved_m < abs(distance_m) - slack_m:
            elapsed_s = time.monotonic() - started_s
            if guard.fault:
                raise RobotRlError(f"the arm could not back off: {guard.fault.reason}.")
            if elapsed_s > abs(distance_m) / speed_m_s + _SETTLE_S:
                raise RobotRlError(
                    f"the arm moved {max(0.0, moved_m) * 1e3:.0f} mm when told to back off by "
                    f"{abs(distance_m) * 1e3:.0f} mm. It is stuck, or at the edge of its limits."
                )
            guard.command(start.towards(goal, speed_m_s * elapsed_s, 0))
            await asyncio.sleep(_STEP_S)
            moved_m = -np.sign(distance_m) * start.offset_to(guard.targets.read().pose)[2]
    finally:
        guard.targets.hold()
