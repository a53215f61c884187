"""Refuses a rig, an operator or a task that does not suit the command, before anything starts."""

import dataclasses

from robot_rl.commands.checks.needs import OPERATOR, Need
from robot_rl.commands.checks.reward import require_telling_reward
from robot_rl.core.errors import InputError, suggestion
from robot_rl.core.extras import require_extra, require_lerobot
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import SCENE_HANDS, SO101_SCENE
from robot_rl.settings.workspace import inherited_cell_corners, require_workspace
from robot_rl.transport.arm_link import ADDRESS_KEY
from robot_rl.transport.sockets import checked_address

_PEOPLE = "operator=keyboard, gamepad or spacemouse"
_FELT = "force_n", "torque_nm"


def require_allowed(
    command: str,
    needs: Need,
    settings: Settings,
    task_source: str = "the task",
    has_task_file: bool = False,
) -> None:
    rig = settings.rig
    if settings.link.address is not None:
        checked_address(settings.link.address, "link.address", settings.link.keys)
    if rig.bridge:
        checked_address(rig.bridge.address, ADDRESS_KEY, rig.bridge.keys)
    if rig.second_arm:
        keys = rig.bridge.keys if rig.bridge else None
        checked_address(rig.second_arm.address, "rig.second_arm.address", keys)
    if rig.real and Need.SIMULATOR in needs:
        raise InputError(
            f"{command} is for the simulator, and rig={rig.name} is a real arm. Use rig=ros2_twin."
        )
    _require_operator(command, needs, settings, task_source)
    if Need.RIG in needs:
        mismatch = _simulator_mismatch(command, needs, settings)
        mismatch = mismatch or _wrench_mismatch(settings) or _servo_mismatch(settings)
        if mismatch := mismatch or _cell_mismatch(command, settings):
            raise InputError(f"{task_source}: {mismatch}")
        require_workspace(command, settings, has_task_file)
        if rig.lerobot:
            require_lerobot(f"rig={rig.name}")
        if rig.franka:
            require_extra("franka", "rig=franka")
    if Need.REWARD in needs:
        try:
            require_telling_reward(settings)
        except InputError as error:
            raise InputError(f"{task_source}: {error}") from None


def _require_operator(command: str, needs: Need, settings: Settings, task_source: str) -> None:
    rig, task, operator = settings.rig, settings.task, settings.operator
    if command == "teach" and (operator.leader or not operator.person):
        raise InputError(f"teach needs a person who jogs the arm. Use {_PEOPLE}.")
    if command == "teach" and task.second_arm:
        raise InputError(
            "teach sets up one arm. Teach each as a task of its own, and copy the second's poses "
            "and limits to task.second_arm."
        )
    if Need.DEMONSTRATIONS in needs and operator.name == "none":
        raise InputError(f"demonstrations need an operator. Use {_PEOPLE}, or scripted.")
    if command == "demo" and settings.has_console:
        raise InputError(
            "demo runs unattended. To watch or take part, run record, classifier, train and eval."
        )
    if rig.real and needs & OPERATOR and operator.scripted:
        raise InputError(
            f"rig={rig.name} is a real arm, which no scripted operator may drive. "
            f"Use {_PEOPLE}{'' if Need.DEMONSTRATIONS in needs else ', or none'}."
        )
    trains_online = Need.INTERVENTIONS in needs and settings.agent.method != "bc"
    if trains_online and operator.name == "none":
        if task.reward.key:
            raise InputError(f"{task_source}: task.reward.key needs an operator to press it.")
        if settings.agent.method == "hg_dagger":
            raise InputError("agent=hg_dagger learns from interventions, so it needs an operator.")
    if rig.real and (trains_online or Need.TRIALS in needs) and not operator.person:
        for index, step in enumerate(task.reset.script or ()):
            if step.do == "ask":
                raise InputError(
                    f"{task_source}: task.reset.script[{index}] asks a person. Use {_PEOPLE}."
                )


def _simulator_mismatch(command: str, needs: Need, settings: Settings) -> str | None:
    task, hands = settings.task, SCENE_HANDS[settings.task.scene.name]
    if settings.rig.real:
        return None
    is_of_so101 = task.scene.name == SO101_SCENE and not task.scene.custom
    if is_of_so101 != bool(settings.rig.lerobot):
        return f"the scene {SO101_SCENE} and rig=so101_twin go together, and with no other."
    if task.scene.custom:  # It is checked with the plugins.
        return None
    scene = f"the simulator's scene {task.scene.name} (task.scene.name)"
    if len(hands) != len(task.arms):
        arms = "two arms" if len(hands) == 2 else "one arm"
        return f"task.second_arm does not fit {scene}, which has {arms}."
    is_scripted = settings.operator.scripted and needs & OPERATOR
    for arm, fingers_move in zip(task.arms, hands, strict=True):
        if arm.gripper and not fingers_move:
            return f"{arm.key}.gripper needs a gripper, and in {scene} a part is fixed in the hand."
        if is_scripted and fingers_move and not arm.gripper:
            return f"{arm.key}.gripper must be true for the scripted operator of {scene}."
    prefixes = ("", "second_")[: len(hands)]
    cameras = [f"{prefix}wrist_{side}" for prefix in prefixes for side in ("front", "back")]
    if not (settings.rig.bridge or is_of_so101) or command == "twin":
        return _missing_camera(settings, [*cameras, "overview"], "the simulator")
    return None


def _wrench_mismatch(settings: Settings) -> str | None:
    try:
        if asked := settings.task.wrench:
            settings.rig.require_wrenches(asked)
    except InputError as error:
        return str(error)
    return None


def _servo_mismatch(settings: Settings) -> str | None:
    task, servos = settings.task, settings.rig.lerobot
    if servos is None:
        return None
    if task.gripper and servos.gripper is None:
        return "task.gripper needs rig.lerobot.gripper."
    parts = task.reward.all_parts() | {"classifier.condition": settings.classifier.condition}
    keys = [key for key, part in parts.items() if getattr(part, "field", "") in _FELT]
    keys += [
        f"task.reset.script[{index}]"
        for index, step in enumerate(task.reset.script or ())
        if step.do == "guarded_move"
    ]
    return (
        f"{keys[0]} needs a force sensor, and rig={settings.rig.name} has none." if keys else None
    )


def _cell_mismatch(command: str, settings: Settings) -> str | None:
    task, rig = settings.task, settings.rig
    if task.second_arm and rig.limits:
        return f"task.second_arm needs a rig on ROS 2, and rig={rig.name} drives one arm."
    if task.second_arm and rig.bridge and rig.second_arm is None:
        return f"task.second_arm needs rig.second_arm, and rig={rig.name} has none."
    if rig.ros and (key := next((arm.key for arm in task.arms if arm.gripper), None)):
        if rig.ros.gripper is None:
            return f"{key}.gripper needs a gripper, and rig.ros.gripper is null."
        if not (rig.ros.gripper.state_topic and rig.ros.gripper.joints):
            return f"{key}.gripper needs rig.ros.gripper.state_topic and joints, to sense a grasp."
    if task.gripper and rig.franka and rig.franka.hand is None:
        return "task.gripper needs a gripper, and rig.franka.hand is null."
    if not rig.cell or command == "twin":
        return None
    # A LeRobot robot says which cameras it has once it is made.
    missing_camera = (
        None if rig.lerobot else _missing_camera(settings, [*rig.cameras], "rig.cameras")
    )
    return _beyond_cell(command, settings) or missing_camera


def _beyond_cell(command: str, settings: Settings) -> str | None:
    rig, cell = settings.rig, settings.rig.cell
    assert cell
    # The box is not compared where `teach` takes the workcell's, or only the bridge knows it.
    has_other_box = command == "teach" or (rig.bridge and inherited_cell_corners(settings))
    box: dict = {"low_m": cell.low_m, "high_m": cell.high_m} if has_other_box else {}
    try:
        for arm in settings.task.arms:
            dataclasses.replace(arm.limits, **box).require_within(cell, rig.cell_key)
    except InputError as error:
        return str(error)
    return None


def _missing_camera(settings: Settings, cameras: list[str], owner: str) -> str | None:
    for name in settings.task.cameras:
        if name not in cameras:
            advice = suggestion(name, cameras) or " Change the task, or the rig."
            has = f"only {', '.join(cameras)}" if cameras else "none"
            return f"task.cameras needs '{name}', and {owner} has {has}.{advice}"
    return None
