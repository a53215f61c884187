import contextlib

import numpy as np
import pytest

from builders import COMMAND, free_address, settings
from robot_rl.core.errors import InputError
from robot_rl.envs.factory import open_rig
from robot_rl.envs.sim.operators import Demonstrator
from robot_rl.envs.sim.twin import SimulatorJudge
from robot_rl.rollout.loop import run_episode


def test_two_bridges_pass_the_bar_and_a_fault_in_one_holds_both(cell):
    cell.keys += ["task=handover", f"rig.second_arm.address={free_address()}"]
    cell.keys += ["rig.bridge.stale_s=10"]  # Two arms can slow the simulator below real time.
    cell.start("rig.ros.gripper.timeout_s=30", "rig.ros.franka.auto_recover=false")
    second = cell.run(*COMMAND, "bridge", "arm=second", *cell.keys)
    cameras = [f"rig.cameras.{name}.stale_s=30" for name in ("wrist_back", "second_wrist_back")]
    chosen = settings(*cell.keys, *cameras, "task.max_steps=900", "task.reset.timeout_s=60")
    with open_rig(chosen) as rig:
        env = rig.env(SimulatorJudge(rig.truth))
        env.reset(seed=0)
        operator = Demonstrator(rig.truth, chosen.task, chosen.operator.scripted, env.np_random)
        episode = run_episode(env, "demo", None, operator)
        assert episode.end == "success", episode.fault
        for key in ("gripper_opening", "second/gripper_opening"):  # The bar is 24 mm wide.
            assert episode.state[key].min() == pytest.approx(0.3, abs=0.03)

        cell.inject("second reflex")
        second.says("Holding: the robot")
        env.arms.read()
        assert env.arms[0].fault.reason.endswith("(the second arm)")
        held = cell.settled_pose()
        for _ in range(5):
            rig.clock.wait_for_cycle()
            env.arms.move_by(np.full((2, 6), 0.02))
        assert held.distance_to(cell.settled_pose())[0] < 0.001

    other = settings(*cell.keys, *cameras, "task=peg_insert", "task.cameras=[wrist_back]")
    with (
        contextlib.ExitStack() as stack,
        pytest.raises(InputError, match="simulator shows handover"),
    ):
        stack.enter_context(open_rig(other)).clock.wait_for_sensors()
