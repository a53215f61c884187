"""The result of one check."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from robot_rl.core.errors import RobotRlError


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str | None = None


def failure(error: RobotRlError) -> Finding:
    """A failed check, from an error whose first sentence is the cause and whose rest is the fix."""
    cause, _, fix = str(error).partition(". ")
    return Finding("fail", cause.rstrip("."), fix or "Correct that, and run doctor again.")


def attempt(check: Callable[..., Finding], *arguments: Any) -> Finding:
    """Runs a check. An error that it raises becomes its failure."""
    try:
        return check(*arguments)
    except RobotRlError as error:
        return failure(error)
