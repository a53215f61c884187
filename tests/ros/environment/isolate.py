"""Runs a command in a network namespace with only loopback, where the user may make one.

Fast DDS listens on every address, even when it discovers only on this machine.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

INSIDE = "--inside"
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def main(command: list[str]) -> None:
    if command[0] == INSIDE:
        bring_loopback_up()
        command = command[1:]
    else:
        command = [*namespace_prefix(), *command]
    os.execvp(command[0], command)


def namespace_prefix() -> list[str]:
    if shutil.which("unshare"):
        for flags in ("-n", "-rn"):  # As root, and as anyone else.
            prefix = ["unshare", flags, sys.executable, __file__, INSIDE]
            if subprocess.run([*prefix, "true"], stderr=subprocess.DEVNULL).returncode == 0:
                return prefix
    print("Cannot make a network namespace here. Running without one.", file=sys.stderr)
    return []


def bring_loopback_up() -> None:
    """Does `ip link set lo up`, as slim systems lack `ip`."""
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    main(sys.argv[1:])
