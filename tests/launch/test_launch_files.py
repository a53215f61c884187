"""The launch files against the rig config. ROS is absent, so this sees only what they ask of it."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from builders import settings
from robot_rl.controllers.bridge.ros import crisp
from robot_rl.envs.sim.impedance import _POSTURE_STIFFNESS_WEIGHTS

ROOT = Path(__file__).parents[2]
LAUNCH = ROOT / "launch"
ROS_MODULES = (
    "launch.actions",
    "launch.launch_context",
    "launch.launch_description",
    "launch.launch_description_sources",
    "launch.substitutions",
    "launch_ros.actions",
    "launch_ros.substitutions",
)
FRANKA_SPAWNS = {"joint_state_broadcaster", "franka_robot_state_broadcaster"}


class Recorder:
    """Stands for any module: a call to one of its names returns that name and the arguments."""

    def __getattr__(self, kind):
        return lambda *args, **options: SimpleNamespace(kind=kind, args=args, **options)


@pytest.fixture
def describe(monkeypatch):
    def actions(file):
        with monkeypatch.context() as patch:
            for module in ROS_MODULES:
                patch.setitem(sys.modules, module, Recorder())
            return runpy.run_path(str(LAUNCH / file))["generate_launch_description"]().args[0]

    return actions


@pytest.fixture(scope="module")
def rig():
    return settings("rig=fr3").rig


@pytest.fixture(scope="module")
def nodes():
    """Each node's parameters, by their dotted names."""
    tree = yaml.safe_load((LAUNCH / "fr3_controllers.yaml").read_text())
    return {node: dict(dotted(body["ros__parameters"])) for node, body in tree["/**"].items()}


def dotted(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def of_kind(actions, kind):
    return [action for action in actions if action.kind == kind]


def defaults(actions):
    declared = of_kind(actions, "DeclareLaunchArgument")
    return {action.args[0]: getattr(action, "default_value", None) for action in declared}


def twin_processes(actions, **given):
    (deferred,) = of_kind(actions, "OpaqueFunction")
    return deferred.function(SimpleNamespace(launch_configurations=defaults(actions) | given))


def test_the_controller_starts_with_the_rigs_gains(rig, nodes):
    controller, gains = rig.ros.controller, rig.impedance.for_controller()
    wanted = {name: gains[gain] for gain, names in controller.gains.items() for name in names}
    wanted |= crisp.parameters(nodes[controller.name], rig.impedance, {}) | controller.fixed
    assert {"variable_max_stiffness.rotational", "filter.output_torque"} <= set(wanted)
    found = {name: nodes[controller.name].get(name) for name in wanted}
    assert found == pytest.approx(wanted, rel=1e-12)
    assert all(isinstance(found[name], bool) == isinstance(wanted[name], bool) for name in wanted)


def test_the_posture_is_weighted_as_in_the_simulator(rig, nodes):
    parameters = nodes[rig.ros.controller.name]
    names = [f"nullspace.weights.{joint}.value" for joint in rig.ros.franka.joints]
    assert [parameters.get(name, 1.0) for name in names] == list(_POSTURE_STIFFNESS_WEIGHTS)


def test_parameters_have_the_types_that_ros_declares(nodes):
    others = {
        "update_rate": int,
        "thread_priority": int,
        "convenience_publish_rate": int,
        "joints": list,
    }
    for parameters in nodes.values():
        for name, value in parameters.items():
            if name.startswith(("use_", "limit_", "stop_", "overruns.")):
                assert type(value) is bool, name
            elif name.endswith(("type", "_frame")):
                assert type(value) is str, name
            else:
                assert type(value) is others.get(name, float), name


def test_rates_suit_the_rig(rig, nodes):
    rate_hz = nodes[rig.ros.controller.manager]["update_rate"]
    assert rate_hz == rig.impedance.rate_hz
    for state_hz in (
        nodes["franka_robot_state_broadcaster"]["convenience_publish_rate"],
        nodes[rig.ros.controller.pose_broadcaster]["publish_frequency"],
    ):
        assert rig.ros.state.min_rate_hz < state_hz <= 250
        assert rate_hz % state_hz == 0


def test_the_controller_and_its_broadcaster_see_the_same_arm(rig, nodes):
    controller = rig.ros.controller
    for node in (controller.name, controller.pose_broadcaster):
        assert tuple(nodes[node]["joints"]) == rig.ros.franka.joints
        assert nodes[node]["base_frame"] == rig.ros.base_frame
        assert nodes[node][controller.tool_parameter] == "fr3_hand_tcp"


def test_the_manager_knows_what_the_rig_names(rig, nodes):
    controller, franka, state = rig.ros.controller, rig.ros.franka, rig.ros.state
    plugins = {
        name.removesuffix(".type"): plugin
        for name, plugin in nodes[controller.manager].items()
        if name.endswith(".type")
    }
    assert set(plugins) == {controller.name, *franka.broadcasters}
    assert set(nodes) <= {controller.manager, *plugins}
    assert plugins[controller.name] == "crisp_controllers/CartesianController"
    assert plugins[controller.pose_broadcaster] == "crisp_controllers/PoseBroadcaster"
    topics = (state.pose_topic, state.wrench_topic, franka.robot_state_topic, franka.joints_topic)
    for topic in topics:
        assert plugins[topic.split("/")[0]].endswith("/FrankaRobotStateBroadcaster")


def test_broadcasters_start_active_and_the_controller_inactive(rig, describe):
    spawners = of_kind(describe("fr3.launch.py"), "Node")
    wanted = [[name] for name in set(rig.ros.franka.broadcasters) - FRANKA_SPAWNS]
    wanted.append([rig.ros.controller.name, "--inactive"])
    assert sorted(spawner.arguments for spawner in spawners) == sorted(wanted)
    for spawner in spawners:
        assert (spawner.package, spawner.executable) == ("controller_manager", "spawner")
        assert spawner.namespace.args == ("namespace",)


def test_the_driver_gets_the_hand_our_parameters_and_no_default_address(rig, describe):
    actions = describe("fr3.launch.py")
    assert defaults(actions) == {
        "robot_ip": None,
        "namespace": rig.ros.network.namespace or "",
        "controllers_yaml": str((LAUNCH / "fr3_controllers.yaml").resolve()),
    }
    (driver,) = of_kind(actions, "IncludeLaunchDescription")
    given = dict(driver.launch_arguments)
    assert all(given[name].args == (name,) for name in defaults(actions))
    assert given["load_gripper"] == "true"
    assert rig.ros.franka.joints[0] == f"{given['robot_type']}_joint1"


def test_the_simulator_and_its_bridge_start_and_stop_together(describe):
    processes = twin_processes(describe("twin.launch.py"))
    assert [process.cmd for process in processes] == [
        ["robot-rl", "twin", "rig=ros2_twin"],
        ["robot-rl", "bridge", "rig=ros2_twin"],
    ]
    assert all(process.on_exit.kind == "Shutdown" for process in processes)


def test_both_get_the_users_settings_but_never_a_real_rig(describe):
    given = {"config": "my cell.yaml", "settings": "rig=fr3 'agent.hidden_sizes=[8, 8]'"}
    twin, bridge = twin_processes(describe("twin.launch.py"), **given)
    *pairs, flag, file = bridge.cmd[2:]
    assert twin.cmd[2:] == bridge.cmd[2:]
    assert (flag, file) == ("--config", "my cell.yaml")
    chosen = settings(*pairs)
    assert chosen.agent.hidden_sizes == (8, 8)
    assert not chosen.rig.real


def test_the_folder_is_linked_into_the_package_and_hides_no_ros_package():
    assert (ROOT / "robot_rl" / "ros_launch").readlink() == Path("../launch")
    # Both parents can be on sys.path, and only a regular package would win over ROS's `launch`.
    assert not (LAUNCH / "__init__.py").exists()
    assert not Path(__file__).with_name("__init__.py").exists()
