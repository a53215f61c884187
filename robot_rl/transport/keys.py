"""A folder of ZeroMQ CURVE certificates. Learners and bridges are servers; actors are clients."""

import contextlib
import os
import re
from pathlib import Path

import zmq
import zmq.auth

from robot_rl.core.errors import InputError
from robot_rl.core.log import log

SERVER = "server"
_KEY_BYTES = 40  # In ZeroMQ's Z85 text.


def make_keys(folder: Path, client: str) -> list[Path]:
    """Makes a client's key pair, and the server's if there is none. Returns the new files."""
    if client == SERVER or not re.fullmatch(r"[\w-]{1,64}", client):
        raise InputError(f"name= must be letters, digits, - or _, and not '{SERVER}'.")
    if any(folder.glob(f"{client}.key*")):
        raise InputError(
            f"{folder} has keys for '{client}' already. Give another name=, or another to=."
        )
    names = [client] if any(folder.glob(f"{SERVER}.key*")) else [SERVER, client]
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return [Path(file) for name in names for file in zmq.auth.create_certificates(folder, name)]
    except OSError as error:
        raise InputError(f"cannot write to to={folder}: {error.strerror}.") from None
    finally:
        os.umask(mask)


def server_pair(folder: Path) -> tuple[bytes, bytes]:
    """Returns the server's public and secret keys."""
    return _read(folder / f"{SERVER}.key_secret")


def client_keys(folder: Path) -> tuple[bytes, bytes, bytes]:
    """Returns the server's public key, and this client's public and secret keys."""
    files = sorted(file for file in folder.glob("[!.]*.key_secret") if file.stem != SERVER)
    own = files[0] if files else folder / "client.key_secret"
    return _read(folder / f"{SERVER}.key")[0], *_read(own)


class ClientAuthenticator:
    """Admits clients whose keys are in a folder, which it rereads at each connection."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._has_complained = folder, False

    def callback(self, domain: str, key: bytes) -> bool:
        for file in self._folder.glob("*.key"):
            with contextlib.suppress(InputError):
                if file.stem != SERVER and _read(file)[0] == key:
                    return True
        if not self._has_complained:
            self._has_complained = True
            log(f"Refused a client whose key is not in {self._folder}.")
        return False


def _read(file: Path) -> tuple[bytes, bytes]:
    if not file.is_file():
        raise InputError(
            f"there is no key {file}. Copy it from where `robot-rl keys` made it, or run that."
        )
    with contextlib.suppress(OSError, ValueError, IndexError):
        public, secret = zmq.auth.load_certificate(file)
        needed = [public, secret or b""] if file.suffix == ".key_secret" else [public]
        if all(len(key) == _KEY_BYTES for key in needed):
            return public, secret or b""
    raise InputError(f"{file} is not a readable key. Make new ones with `robot-rl keys`.")
