"""A lock that lets one command at a time drive an arm that has no bridge."""

import contextlib
import errno
import hashlib
import ipaddress
import json
import os
import re
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import TARGET
from robot_rl.settings.schema.rig import RigSettings

# A plugin's argument identifies its arm if the argument's name contains one of these words.
_HOST_WORDS = {"ip", "host", "hostname", "address", "addr", "url", "uri", "endpoint", "server"}
_OTHER_WORDS = {"port", "device", "serial", "channel", "namespace", "id"}
_LOCALHOST = "127.0.0.1"


@contextlib.contextmanager
def lock_arm(rig: RigSettings) -> Iterator[None]:
    """Holds the arm's lock: an abstract socket, which all users see and a killed process frees."""
    name = arm_name(rig)
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0robot-rl-arm-{hashlib.sha256(name.encode()).hexdigest()}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise InputError(
                f"another robot-rl command is using this arm ({name}). Wait for it, or stop it."
            ) from None
        yield


def arm_name(rig: RigSettings) -> str:
    """Names the arm by its normalised address, or failing that by its plugin's arguments."""
    if rig.server:
        return " ".join(_address({"url": rig.server.url}))
    if rig.franka:
        return " ".join(_address({"host": rig.franka.host}))
    if rig.lerobot and (robot := rig.lerobot.robot):  # Its id only names a calibration.
        own = {key: value for key, value in robot.items() if key not in ("id", "cameras")}
        return " ".join(_address(own)) or f"{robot['type']} {robot.get('id')}"
    assert rig.arm
    arguments = json.dumps(rig.arm.arguments, sort_keys=True)
    return " ".join(_address(rig.arm.arguments)) or f"{rig.arm[TARGET]} with {arguments}"


def _address(arguments: Mapping[str, Any]) -> list[str]:
    hosts, others = set(), set()
    for key, value in arguments.items():
        words, text = set(re.split(r"[_\W]", str(key).lower())), str(value)
        if isinstance(value, Mapping):
            others.update(_address(value))
        elif value is None or not words & (_HOST_WORDS | _OTHER_WORDS):
            continue
        elif text.startswith("/"):
            others.add(os.path.realpath(text))
        elif words & _HOST_WORDS and not text.isdigit() and (found := _host_and_port(text)):
            hosts.add(found[0])
            others.update(found[1:])
        else:
            others.add(text)
    ports = [int(text) for text in others if text.isdecimal()]
    return sorted({_canonical(host, ports) for host in hosts}) + sorted(others)


def _host_and_port(text: str) -> list[str]:
    with contextlib.suppress(ValueError):
        return [str(ipaddress.ip_address(text))]
    with contextlib.suppress(ValueError):
        url = urlsplit(text if "//" in text else f"//{text}")
        return [str(part) for part in (url.hostname, url.port) if part] if url.hostname else []
    return []


def _canonical(host: str, ports: list[int]) -> str:
    try:
        found = [ipaddress.ip_address(each[4][0]) for each in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return host
    unmapped = [getattr(each, "ipv4_mapped", None) or each for each in found]
    address = min(unmapped, key=lambda each: (each.version, each))
    # 127.0.0.2 may well be another arm: HIL-SERL runs its second server there.
    is_localhost = address.is_unspecified or str(address) == "::1"
    if is_localhost or (any(map(_is_served_everywhere, ports)) and _is_own(str(address))):
        return _LOCALHOST
    return str(address)


def _is_served_everywhere(port: int) -> bool:
    """Whether a server on this machine listens on all of its addresses."""
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    return bool(re.search(rf": 0+:{port:04X} 0+:0000 0A ", tables))


def _is_own(address: str) -> bool:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True
