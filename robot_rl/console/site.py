"""The console's address, and the description of the command that it serves."""

import errno
import ipaddress
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path

from robot_rl.core.errors import InputError, require_known_format
from robot_rl.core.log import log
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.compose import settings_from
from robot_rl.settings.layers import STAMPS
from robot_rl.settings.schema.root import ConsoleSettings, Settings
from robot_rl.settings.yaml_io import read_yaml


@dataclass(frozen=True)
class Site:
    """What the console's process needs to know about its command, and the access token."""

    command: str
    run: str | None
    task: str
    rig: str
    operator: str
    has_person: bool
    is_simulated: bool
    has_servos: bool  # They sense no force, and cannot be guided by hand.
    control_hz: float
    max_return: float
    token: str


def new_site(command: str, run: RunDirectory | None, settings: Settings) -> Site:
    return Site(
        command=command,
        run=_short(run.path) if run else None,
        task=settings.task.name,
        rig=settings.rig.name,
        operator=settings.operator.name,
        has_person=settings.operator.person is not None,
        is_simulated=not settings.rig.real,
        has_servos=settings.rig.lerobot is not None,
        control_hz=settings.task.control_hz,
        max_return=1 + sum(stage.pay for stage in settings.task.reward.stages or ()),
        token=secrets.token_urlsafe(24),
    )


def stored_settings(run: RunDirectory) -> Settings:
    stored = read_yaml(run.config_file)
    require_known_format(stored.get("format_version"), FORMAT_VERSION, run.config_file)
    try:
        settings = settings_from({key: stored[key] for key in stored if key not in STAMPS})
    except InputError as error:
        raise InputError(f"{run.config_file}: {error}") from None
    if not isinstance(settings, Settings):
        raise InputError(f"{run.path} is a run of task=gym, and the console is for robots.")
    return settings


def listen(settings: ConsoleSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        if not settings.host:  # It would mean every interface.
            raise socket.gaierror(0, "the host is empty")
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, UnicodeError) as error:
        is_busy = getattr(error, "errno", None) == errno.EADDRINUSE
        fix = "Leave console.port out to take a free one" if is_busy else "Check console.host"
        cause = "the port is busy" if is_busy else "this machine has no such address"
        if isinstance(error, PermissionError):
            cause, fix = "that port is for root", "Choose a console.port above 1023"
        raise InputError(
            f"the console cannot listen on {settings.host}:{settings.port}: {cause}. {fix}."
        ) from None


def announce(site: Site, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    if not address.is_loopback:
        log("The console is open to the network, unencrypted. An ssh tunnel is safer.")
    host = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
    log(f"Console: http://{host}:{port}/?token={site.token}")


def _short(path: Path) -> str:
    """The path relative to the working directory, if it lies inside it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
