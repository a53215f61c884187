"""The result of one check."""

from dataclasses import dataclass
from typing import Literal

from robot_rl.core.errors import RobotRlError


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str | None = None


def failure(name: str, error: RobotRlError) -> Finding:
    """A failed check, from an error whose first sentence is the cause and whose rest is the fix."""
    cause, _, fix = str(error).partition(". ")
    return Finding(name, "fail", cause.rstrip("."), fix or "Correct that, and run doctor again.")
