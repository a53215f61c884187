"""The calls that a robot session makes on the command that runs it."""

from typing import Any

from robot_rl.core.episode import Direction
from robot_rl.devices.page_link import ConsoleCommand


class SessionListener:
    """A command overrides the methods that it needs. By default they do nothing."""

    first_direction: Direction = "forward"  # Of a reset-free task. A resumed run sets it.

    def note_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        """Gets a change at once, ahead of `save_label`. The arm may move, so it must not wait."""

    def save_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        """Stores a change to an episode's review. The arm holds meanwhile, so it may be slow."""

    def while_still(self) -> None:
        """Called each control cycle while the arm holds, so it may be slow."""

    def on_command(self, command: ConsoleCommand) -> None:
        """Gets the console's commands that the session itself does not handle."""

    def allows_success(self) -> bool:
        return True

    def status(self) -> dict[str, Any]:
        """The command's own part of what the console shows."""
        return {}
