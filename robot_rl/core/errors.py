"""Errors that are reported to the user in one message, without a traceback."""

import difflib
import shlex
from collections.abc import Iterable
from pathlib import Path


class RobotRlError(Exception):
    """Something went wrong while running. The message names the cause."""

    exit_code = 1


class InputError(RobotRlError):
    """The user's input or set-up is wrong. The message names the cause and the fix."""

    exit_code = 2


class Damaged(InputError):
    """A stored file is cut short or corrupt."""

    def __init__(self, path: Path | None, cause: object, advice: str = "") -> None:
        state = "damaged" if path is None or path.exists() else "damaged or missing"
        super().__init__(f"{path or 'the episode'} is {state} ({str(cause)[:200]}).{advice}")
        self.path = path


class Missing(Damaged):
    """A file that a run should hold is not there."""

    def __init__(self, path: Path, advice: str = "") -> None:
        InputError.__init__(self, f"{path} is missing.{advice}")
        self.path = path


class Interrupted(RobotRlError):
    """The rig stopped giving readings that can be trusted. The arm holds until the next reset."""


class Stopped(KeyboardInterrupt):
    """Raised for a requested stop, at a point where the episode so far can be saved."""

    exit_code = 130


def unknown(what: str, name: str, choices: Iterable[str], *, listed: bool = True) -> InputError:
    """An error for a misspelt name, with the nearest valid one."""
    names = sorted(choices)
    message = f"unknown {what} '{name}'.{suggestion(name, names)}"
    if listed:
        message += f" Choices: {', '.join(names)}."
    return InputError(message)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Returns " Did you mean ...?" with the nearest choice, or nothing if none is near."""
    nearest = difflib.get_close_matches(name, list(choices), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def argument(key: str, value: object) -> str:
    """`key=value` for a suggested command, so that it can be pasted into a shell."""
    return f"{key}={shlex.quote(str(value))}"


def require_known_format(found: object, newest: int, what: object) -> None:
    """Refuses stored data that a later release wrote."""
    if not isinstance(found, int):
        raise InputError(f"{what} has no format version, so robot-rl did not write it.")
    if found > newest:
        raise InputError(
            f"{what} has format version {found}, and this robot-rl reads up to {newest}. "
            "Upgrade robot-rl."
        )
