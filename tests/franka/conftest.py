"""franky-sim, which speaks libfranka's protocol, in a thread of the test's process."""

import contextlib
import time
from typing import ClassVar

import franky_sim
import numpy as np
import psutil
import pytest
from franky_sim import franka_robot_protocol as protocol
from franky_sim.franka_robot_server import FrankaRobotServer
from franky_sim.franka_server import BaseCommand
from franky_sim.mujoco_simulator import MujocoSimulator
from scipy.spatial.transform import Rotation

from builders import DEADLINE_S, settings
from direct_rigs import CAMERAS, standard_input
from rig_guarantees import Bench
from robot_rl.controllers.franka.arm import connect_franka
from robot_rl.controllers.franka.link import DriverLink
from robot_rl.core.geometry import Pose

HOST = "127.0.0.1"
HOME_RAD = np.array([0, 0.1513, 0, -2.398, 0, 2.5494, 0.7854])


class FrankaBench(Bench):
    """The simulator has no force and no reflex. This adds them to its state, as a robot would."""

    # On a busy machine the simulator is slower than the wall clock, which these go by.
    words = (
        "rig=franka",
        f"rig.franka={{host: {HOST}, realtime: false, watchdog_s: 60, timeout_s: 60}}",
        "rig.stale_s=3",
        *CAMERAS,
    )

    # Its joints have all of their friction, most of which the real robot compensates.
    check_options: ClassVar = {"within_m": 0.005, "within_rad": 0.035}

    def __init__(self, simulator, robot, server, keyboard):
        self._simulator, self.robot, self._server, self._keyboard = (
            simulator,
            robot,
            server,
            keyboard,
        )
        self.changes, self.targets, self.offset_m = {}, 0, np.zeros(3)
        self.state = self.frozen_id = self._stop_status = None

    def open(self, *words, stop=lambda: False):
        return connect_franka(settings(*self.words, *words).rig, stop)

    def pose(self):
        matrix = np.reshape(self.state.O_T_EE, (4, 4), order="F")
        return Pose(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]))

    def wait(self, duration_s):
        until_s, deadline_s = self._simulator.data.time + duration_s, time.monotonic() + DEADLINE_S
        while self._simulator.data.time < until_s:
            assert time.monotonic() < deadline_s
            time.sleep(0.002)

    def type(self, line):
        print(line, file=self._keyboard)

    def close_terminal(self):
        self._keyboard.close()

    def count_targets(self):
        return self.targets

    def freeze(self):
        self.frozen_id = self._server.robot_servers[0]._FrankaServer__message_id

    def act(self, safe, offset, steps):
        super().act(safe, offset, steps)
        if safe.fault:  # Or libfranka could not end its motion.
            self.frozen_id = None

    def set_offset(self, offset_m):
        self.offset_m = np.array([0, offset_m, 0])

    def stop_robot(self, mode, status):
        self._stop_status = mode, status

    def reported_state(self, server, state):
        """Called in the simulator's thread."""
        if self._stop_status:
            (self.changes["robot_mode"], status), self._stop_status = self._stop_status, None
            server.stop_motion(send_preemption_signal=False)
            move = protocol.RobotCommand.kMove
            BaseCommand.send_response(server._tcp_socket, move, server.current_motion_id, status)
            server.reset_current_motion_id()
        return state.replace(**self.changes)

    @property
    def is_controlled(self):
        return bool(self._server.robot_servers[0].current_motion_id)


@pytest.fixture
def bench(request, monkeypatch):
    has_network = any(own.isup for name, own in psutil.net_if_stats().items() if name != "lo")
    assert not has_network, "franky-sim listens on every address. Run `make test-franka`."
    with contextlib.ExitStack() as stack:
        simulator = stack.enter_context(MujocoSimulator())
        robot = simulator.add_robot(initial_q=HOME_RAD + getattr(request, "param", 0))
        server = stack.enter_context(franky_sim.SimulationServer(simulator, [HOST]))
        bench = FrankaBench(simulator, robot, server, stack.enter_context(standard_input()))
        state, command = FrankaRobotServer.robot_state.fget, DriverLink.command

        def recover(self, server):
            if bench.changes.get("robot_mode") == protocol.RobotMode.kReflex:
                del bench.changes["robot_mode"]
            statuses = protocol.AutomaticErrorRecoveryStatus
            self.reply(statuses.kCommandNotPossibleRejected if "robot_mode" in bench.changes else 0)

        def count_and_offset(link, target):
            bench.targets += 1
            command(link, Pose(target.position_m + bench.offset_m, target.rotation))

        def note_and_send(own, send=FrankaRobotServer.send_state):
            bench.state = robot.state  # Between steps, when it is whole.
            if bench.frozen_id:  # libfranka waits for a state that is newer.
                own._FrankaServer__message_id = bench.frozen_id
            send(own)

        reported = property(lambda own: bench.reported_state(own, state(own)))
        monkeypatch.setattr(FrankaRobotServer, "robot_state", reported)
        monkeypatch.setattr(protocol.AutomaticErrorRecoveryCommand, "handle", recover)
        monkeypatch.setattr(FrankaRobotServer, "send_state", note_and_send)
        monkeypatch.setattr(DriverLink, "command", count_and_offset)
        server.run_async()
        bench.wait(0.01)
        yield bench
