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
    """Our errors give the cause in their first sentence, and then the fix."""
    cause, _, fix = str(error).partition(". ")
    return Finding(name, "fail", cause.rstrip("."), fix or "Correct that, and run doctor again.")
