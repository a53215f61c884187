"""The default CURVE keys of a link. They keep the machine's other users out."""

import contextlib
import os
import shlex
import tempfile
from pathlib import Path

import zmq.auth

from robot_rl.core.errors import InputError
from robot_rl.transport.keys import SERVER


def keys_folder(given: str | None) -> Path:
    """Returns the given folder, or else this user's own, which is made on first use."""
    if given:
        return Path(given)
    try:
        base = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return _private(base / "robot-rl" / "keys")
    except (OSError, RuntimeError):  # A cluster's nodes often have no home to write to.
        return _private(Path(tempfile.gettempdir(), f"robot-rl-keys-{os.getuid()}"))


def _private(folder: Path) -> Path:
    if not any(folder.glob("*.key")):
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            (made := Path(staging, "keys")).mkdir(mode=0o700)
            for name in (SERVER, "client"):
                for file in zmq.auth.create_certificates(made, name):
                    Path(file).chmod(0o600)
            # The rename is atomic, and fails if another process has put its keys there first.
            with contextlib.suppress(OSError):
                made.rename(folder)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(
            f"other users can reach the keys in {folder}. Have new ones made with "
            f"`rm -r {shlex.quote(str(folder))}`, or set XDG_CONFIG_HOME to a private folder."
        )
    return folder
