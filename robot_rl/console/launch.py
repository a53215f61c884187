"""Runs the console beside a control loop, in a process of its own: no browser can slow the loop."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator

from robot_rl.console.site import Site, announce, listen
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log, recent_messages
from robot_rl.devices.page_link import PageLink
from robot_rl.settings.schema.root import ConsoleSettings

_EXIT_S = 5.0


@contextlib.contextmanager
def open_console(site: Site, settings: ConsoleSettings) -> Iterator[PageLink]:
    link = PageLink()
    with listen(settings) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robot_rl.console.server"],
            stdin=subprocess.PIPE,  # It ends when this closes.
            stdout=sys.stderr.fileno(),
            pass_fds=(listener.fileno(), *link.descriptors),
            process_group=0,  # Out of reach of Ctrl-C, so that it can tell the page.
        )
        assert process.stdin
        arguments = {"site": vars(site), "listener": listener.fileno(), "link": link.descriptors}
        process.stdin.write(json.dumps(arguments).encode() + b"\n")  # `ps` must not show it.
        process.stdin.flush()
        announce(site, listener)
    if site.has_person:
        log("Open it in a browser. Nothing moves until you start there.")
    recent_messages.clear()  # So that the page does not show its own address.
    ending = {"how": "finished"}
    try:
        yield link
    except BaseException as error:
        ending = {"how": "stopped" if isinstance(error, KeyboardInterrupt) else "failed"}
        ending["why"] = str(error) if isinstance(error, RobotRlError) else ""
        raise
    finally:
        link.show({"ended": ending | link.ending}, {})
        process.stdin.close()
        try:
            process.wait(_EXIT_S)
        except subprocess.TimeoutExpired:
            process.kill()
        link.close()
