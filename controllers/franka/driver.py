"""The process that owns the connection to the robot, and holds the arm if the actor fails.

It reads JSON packets from a socket on standard input, and answers each with the arm's state.
"""

import contextlib
import dataclasses
import json
import os
import select
import signal
import socket
import sys
import time
from typing import Any

import franky

from robot_rl.controllers.franka.controller import Controller
from robot_rl.controllers.franka.hand import Hand
from robot_rl.core.geometry import Pose
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.validation import validated

_PACKET_BYTES, _TICK_S = 2**16, 0.004
_SETTLE_S = 0.3  # For the spring to relax, before the robot's own stiff controller takes over.
_ADVICE = {
    franky.NetworkException: "Check rig.franka.host and the cable, and activate FCI in Desk.",
    franky.RealtimeException: "Boot a PREEMPT_RT kernel and join the realtime group.",
    franky.IncompatibleVersionException: "Install the franky wheel for that server version: see "
    "docs/hardware.md.",
}


def serve(rig: RigSettings, actor: socket.socket) -> None:
    assert rig.franka
    controller = Controller(rig)
    try:
        hand = Hand(str(rig.franka.host), rig.franka.hand) if rig.franka.hand else None
    except franky.NetworkException:
        raise RuntimeError(
            "its hand does not answer. With none, give rig.franka.hand=null"
        ) from None
    actor.send(json.dumps({"home": controller.home.as_array().tolist()}).encode())
    with contextlib.suppress(ConnectionError):
        while True:
            has_packet = select.select([actor], [], [], _TICK_S)[0]
            controller.tick()
            if has_packet:
                if not (packet := actor.recv(_PACKET_BYTES)):
                    break
                _obey(json.loads(packet), controller, hand)
                actor.send(json.dumps(_report(controller, hand)).encode())
    controller.hold()
    until_s = time.monotonic() + _SETTLE_S
    while time.monotonic() < until_s:
        controller.tick()
        time.sleep(_TICK_S)
    controller.stop()


def _obey(order: dict[str, Any], controller: Controller, hand: Hand | None) -> None:
    match order["do"]:
        case "command":
            controller.command(Pose.from_array(order["target"]), order["is_homing"])
        case "hold":
            controller.hold()
        case "use_gains":
            controller.use_gains(order["purpose"])
        case "recover":
            controller.recover()
        case "grip" if hand and not controller.fault:
            hand.grip(order["closed"])


def _report(controller: Controller, hand: Hand | None) -> dict[str, Any]:
    gripper = hand and hand.read()
    return {
        "state": controller.state.as_array().tolist(),
        "fault": controller.fault and dataclasses.asdict(controller.fault),
        "gripper": gripper and dataclasses.asdict(gripper),
        "is_stopped": controller.is_stopped,
        "from_home_rad": controller.from_home_rad,
        "time_s": controller.time_s,
    }


def main(rig_json: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # It must outlive the actor.
        signal.signal(number, signal.SIG_IGN)
    actor = socket.socket(fileno=0)
    try:
        serve(validated(RigSettings, json.loads(rig_json), "rig"), actor)
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        with contextlib.suppress(ConnectionError):
            actor.send(
                json.dumps({"error": f"{cause}. {_ADVICE.get(type(error), '')}".strip()}).encode()
            )
    os._exit(0)  # The hand's threads may be blocked in libfranka.


if __name__ == "__main__":
    main(sys.argv[1])
