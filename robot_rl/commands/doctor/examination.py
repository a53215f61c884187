"""Runs every check in order. Those of a direct arm, the bridge and the learner are here."""

import dataclasses
import time

from robot_rl.commands.doctor import machine
from robot_rl.commands.doctor.camera import camera
from robot_rl.commands.doctor.finding import Finding, failure
from robot_rl.controllers.direct_arm import connect
from robot_rl.core.errors import RobotRlError
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import difference
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import Identity, Probe
from robot_rl.transport.link import ActorEnd
from robot_rl.transport.messages import Ping, Status
from robot_rl.transport.ros import require_ros

_ANSWER_S, _LEARNER_ANSWER_S = 1.0, 5.0
_ASK_EVERY_S = 0.1


def examine(settings: Settings) -> list[Finding]:
    findings = [machine.versions(), machine.opengl(settings), machine.gpu()]
    findings.append(machine.realtime_kernel(settings))
    if settings.rig.bridge:
        bridge = _bridge(settings)
        findings += [bridge, *_robot(settings, bridge)]
        if settings.task.second_arm:
            findings += _second_arm(settings)
    elif settings.rig.cell:
        findings.append(_direct_arm(settings))
    if settings.rig.cell:
        findings += [camera(settings, name) for name in settings.task.cameras]
    return [*findings, machine.input_device(settings), _learner(settings)]


def _direct_arm(settings: Settings) -> Finding:
    try:
        with connect(settings.rig) as arm:
            arm.require_at_rest()
            position_m = arm.read().pose.position_m.round(3).tolist()
    except RobotRlError as error:
        return failure("arm", error)
    return Finding("arm", "ok", f"answers, and its tool rests at {position_m} m")


def _second_arm(settings: Settings) -> list[Finding]:
    try:
        own = dataclasses.replace(settings, rig=settings.rig.of_second_arm())
    except RobotRlError as error:
        return [failure("second arm", error)]
    found = [bridge := _bridge(own), *_robot(own, bridge)]
    return [dataclasses.replace(each, name=f"second {each.name}") for each in found]


def _bridge(settings: Settings) -> Finding:
    bridge, _ = settings.rig.on_ros()
    try:
        with Client(bridge.address, bridge.keys) as link:
            identity, why = link.ask(Probe(), _ANSWER_S), link.turned_away()
    except RobotRlError as error:
        return failure("bridge", error)
    if why:
        return Finding("bridge", "fail", f"{bridge.address} turns this machine away", why)
    if not isinstance(identity, Identity):
        fix = "Start `robot-rl bridge` with this rig."
        return Finding("bridge", "warn", f"nothing answers at {bridge.address}", fix)
    if different := difference(identity.rig, settings.rig.agreed(), "rig"):
        return Finding("bridge", "fail", f"its {different}", "Give both the same rig.")
    what = (
        "the simulator"
        if identity.sim_address
        else "a real arm"
        if settings.rig.real
        else "nothing"
    )
    return Finding("bridge", "ok", f"answers at {bridge.address}, and drives {what}")


def _robot(settings: Settings, bridge: Finding) -> list[Finding]:
    try:
        require_ros()
    except RobotRlError as error:
        if bridge.status == "ok" and settings.rig.real:
            return [Finding("ROS 2", "skip", "not here; run doctor on the bridge's machine too")]
        return [failure("ROS 2", error)]
    from robot_rl.commands.doctor.ros_cell import examine_robot

    return examine_robot(settings.rig)


def _learner(settings: Settings) -> Finding:
    if (address := settings.link.address) is None:
        return Finding("learner", "skip", "train starts its own; give link.address to check one")
    try:
        with ActorEnd(address, settings.link.keys) as link:
            deadline_s = time.monotonic() + _LEARNER_ANSWER_S
            while time.monotonic() < deadline_s:
                link.send(Ping(1))
                if isinstance(link.receive(_ASK_EVERY_S), Status):
                    return Finding("learner", "ok", f"answers at {address}")
                if why := link.turned_away():
                    return Finding("learner", "fail", f"{address} turns this machine away", why)
    except RobotRlError as error:
        return failure("learner", error)
    fix = "Start `robot-rl learner` with that link.address."
    return Finding("learner", "fail", f"none answers at {address}", fix)
