"""Runs every check in order. Those of a direct arm, the bridge and the learner are here."""

import time

from robot_rl.commands.doctor import machine
from robot_rl.commands.doctor.finding import Finding, attempt, failure
from robot_rl.controllers.direct_arm import connect
from robot_rl.core.errors import RobotRlError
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
    elif settings.rig.cell:
        found["arm"] = attempt(_direct_arm, settings.rig)
    for name in settings.task.cameras if settings.rig.cell else ():
        found[f"camera {name}"] = attempt(machine.camera, settings, name)
    found["input device"] = attempt(machine.input_device, settings)
    return found | {"learner": attempt(_learner, settings.link)}


def _direct_arm(rig: RigSettings) -> Finding:
    with connect(rig) as arm:
        arm.require_at_rest()
        position_m = arm.read().pose.position_m.round(3).tolist()
    return Finding("ok", f"answers, and its tool rests at {position_m} m")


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
