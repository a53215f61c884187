"""What the control loop asks of a camera that can freeze, so that no repeated frame is stored."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from robot_rl.core.errors import Interrupted
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Frame


class StaleFrame(Interrupted):
    """The camera has shown nothing new since the frame that it captured at `since_s`."""

    def __init__(self, message: str, camera: str, since_s: float) -> None:
        super().__init__(message)
        self.camera, self.since_s = camera, since_s


@runtime_checkable
class MayFreeze(Protocol):
    def read_at(self, tool_poses: Sequence[Pose]) -> Frame:
        """As `read`, and also raises `StaleFrame` if the picture has not followed the tools."""

    def confirm(self) -> None:
        """If that frame may have been a repeat, waits to find out, and raises if it was."""
