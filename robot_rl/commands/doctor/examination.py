"""Runs every check in order. Those of a direct arm, the bridge and the learner are here."""

import time
from typing import Any

from robot_rl.commands.doctor import machine
from robot_rl.commands.doctor.finding import Finding, attempt, failure
from robot_rl.core.errors import RobotRlError
from robot_rl.settings.schema.lerobot import LeaderSettings
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.root import LinkSettings, Settings
from robot_rl.settings.trees import difference
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import Identity, Probe
from robot_rl.transport.link import ActorEnd
from robot_rl.transport.messages import Ping, Status
from robot_rl.transport.ros import require_ros

_ANSWER_S, _LEARNER_ANSWER_S = 1.0, 5.0
_ASK_EVERY_S = 0.1


def examine(settings: Settings) -> dict[str, Finding]:
    """The findings, by the name of their check."""
    found = {
        "versions": machine.versions(),
        "OpenGL": attempt(machine.opengl, settings),
        "GPU": machine.gpu(),
        "real-time kernel": machine.realtime_kernel(settings),
    }
    if settings.rig.bridge:
        found |= _arm_on_ros(settings.rig)
        if settings.task.second_arm:
            found |= _second_arm(settings.rig)
    elif settings.rig.real:
        found |= {"libfranka": attempt(machine.libfranka)} if settings.rig.franka else {}
        found |= _direct_arm(settings)
    elif settings.rig.lerobot:
        found["LeRobot"] = attempt(machine.lerobot)
    for name in () if settings.rig.is_in_process else settings.task.cameras:
        if not (settings.rig.lerobot and settings.rig.camera(name).driver == "lerobot"):
            found[f"camera {name}"] = attempt(machine.camera, settings, name)
    found["input device"] = attempt(machine.input_device, settings)
    return found | {"learner": attempt(_learner, settings.link)}


def _direct_arm(settings: Settings) -> dict[str, Finding]:
    from robot_rl.envs.factory import connect_directly  # The bridge's install cannot load it.

    rig = settings.rig
    try:
        with connect_directly(rig, settings.task) as arm:
            found = _servo_devices(settings, arm) if rig.lerobot else {}
            return {"arm": attempt(_at_rest, arm, rig)} | found
    except RobotRlError as error:
        return {"arm": failure(error)}


def _at_rest(arm: Any, rig: RigSettings) -> Finding:
    arm.require_at_rest()
    state = arm.read()
    if state.fault:
        return Finding("warn", state.fault.reason, "Put that right before you arm it.")
    detail = f"answers, and its tool rests at {state.pose.position_m.round(3).tolist()} m"
    if rig.franka and not state.wrench.force_n.any():
        fix = "No force limit can act. Move the arm out of its singular pose."
        return Finding("warn", f"{detail}, but it reports no force at all", fix)
    return Finding("ok", detail)


def _servo_devices(settings: Settings, arm: Any) -> dict[str, Finding]:
    from robot_rl.controllers.lerobot.leader import open_leader
    from robot_rl.envs.lerobot_rig import robot_cameras

    def camera(own: Any) -> Finding:
        own.read_at(())
        own.read_at(())
        own.confirm()
        return Finding("ok", "the robot's own, and its frames change")

    def leader(own: LeaderSettings) -> Finding:
        with open_leader(own, arm, settings.task):
            return Finding("ok", "answers, and is calibrated")

    cameras = robot_cameras(arm, settings.rig, settings.task)
    found = {f"camera {name}": attempt(camera, own) for name, own in cameras.items()}
    return found | ({"leader": attempt(leader, its)} if (its := settings.operator.leader) else {})


def _arm_on_ros(rig: RigSettings) -> dict[str, Finding]:
    found = {"bridge": attempt(_bridge, rig)}
    try:
        require_ros()
    except RobotRlError as error:
        skipped = Finding("skip", "not here; run doctor on the bridge's machine too")
        is_elsewhere = found["bridge"].status == "ok" and rig.real
        return found | {"ROS 2": skipped if is_elsewhere else failure(error)}
    from robot_rl.commands.doctor.ros_cell import examine_robot

    return found | examine_robot(rig)


def _second_arm(rig: RigSettings) -> dict[str, Finding]:
    try:
        second = rig.of_second_arm()
    except RobotRlError as error:
        return {"second arm": failure(error)}
    return {f"second {name}": finding for name, finding in _arm_on_ros(second).items()}


def _bridge(rig: RigSettings) -> Finding:
    bridge, _ = rig.on_ros()
    with Client(bridge.address, bridge.keys) as link:
        identity, why = link.ask(Probe(), _ANSWER_S), link.turned_away()
    if why:
        return Finding("fail", f"{bridge.address} turns this machine away", why)
    if not isinstance(identity, Identity):
        fix = "Start `robot-rl bridge` with this rig."
        return Finding("warn", f"nothing answers at {bridge.address}", fix)
    if different := difference(identity.rig, rig.agreed(), "rig"):
        return Finding("fail", f"its {different}", "Give both the same rig.")
    what = "the simulator" if identity.sim_address else "a real arm" if rig.real else "nothing"
    return Finding("ok", f"answers at {bridge.address}, and drives {what}")


def _learner(settings: LinkSettings) -> Finding:
    if (address := settings.address) is None:
        return Finding("skip", "train starts its own; give link.address to check one")
    with ActorEnd(address, settings.keys) as link:
        deadline_s = time.monotonic() + _LEARNER_ANSWER_S
        while time.monotonic() < deadline_s:
            link.send(Ping(1))
            if isinstance(link.receive(_ASK_EVERY_S), Status):
                return Finding("ok", f"answers at {address}")
            if why := link.turned_away():
                return Finding("fail", f"{address} turns this machine away", why)
    fix = "Start `robot-rl learner` with that link.address."
    return Finding("fail", f"none answers at {address}", fix)
