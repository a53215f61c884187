import json
import signal

import numpy as np
import psutil

from builders import COMMAND, robot_rl, run_command, wait_for
from cell import CONTROLLER
from rig_guarantees import CELL_BOX
from robot_rl.data.episode_store import EpisodeStore

CAMERAS = ("wrist_front", "wrist_back")
STALE_S = 1.0
PATIENT_CAMERAS = [f"rig.cameras.{name}.stale_s={STALE_S}" for name in CAMERAS]


def online(run):
    return [e for e in EpisodeStore(run / "episodes").without_images() if e.kind == "online"]


def test_record_and_doctor_work_through_ros(cell, tmp_path):
    cell.start(*PATIENT_CAMERAS, "rig.ros.state.min_rate_hz=5")
    report = robot_rl("doctor", *cell.keys, "task.control_hz=1")  # Any frame rate will do.
    passed = {check["name"] for check in report["checks"] if check["status"] == "ok"}
    assert {"bridge", "rates", "tool frames", "resting wrench", "camera wrist_back"} <= passed
    [controller] = (check for check in report["checks"] if check["name"] == "controller")
    assert controller["status"] == "ok" and "after 2.1.0" in str(controller)
    assert cell.targets() == [] and cell.parameters("task.k_pos_x") == [500]  # It only looked.

    assert robot_rl("record", f"run={tmp_path / 'run'}", "episodes=1", *cell.keys)["successes"] == 1
    store = EpisodeStore(tmp_path / "run" / "episodes")
    demo = store.load(store.without_images()[-1].id)
    assert demo.simulator_success and demo.tool_poses[-1, 2] < 0.06
    assert np.any(demo.images["wrist_front"][0] != demo.images["wrist_front"][-1])


def test_doctor_gives_a_fix_for_each_failure(cell):
    keys = "rig.ros.franka.payload.mass_kg=2", "rig.ros.state.min_rate_hz=5000"
    cell.start(*keys, "rig.bridge.call_timeout_s=5", *PATIENT_CAMERAS, bridge=False)
    cell.set_tool(CONTROLLER, "fr3_link8")
    wrong = "rig.ros.controller.fixed.no_such_switch=true", "task.cameras=[overhead]"
    done = run_command("doctor", *cell.keys, *wrong, "--json")
    failed = {c["name"]: c for c in json.loads(done.stdout)["checks"] if c["status"] == "fail"}
    assert done.returncode == 1
    assert {name: check["fix"].split()[0] for name, check in failed.items()} == {
        "rates": "Raise",
        "controller parameters": "Check",
        "tool frames": "Give",
        "resting wrench": "Free",
        "camera overhead": "Add",
    }


def test_training_goes_on_through_faults_and_loses_no_episode(cell, classified_run):
    cell.start(*PATIENT_CAMERAS, "rig.ros.franka.recoveries_per_minute=100")
    run, keys = classified_run, [*cell.keys, "operator=none", "rig.bridge.wait_s=1000"]
    # Under `train` the learner would give way, and two workcells leave it no time at all.
    cell.run(*COMMAND, "learner", f"run={run}", "steps=100000").says("Cloning predicts")
    actor = cell.run(*COMMAND, "actor", f"run={run}", *keys)

    def ends_an_episode(cause, inject, recover_run=lambda: None):
        """Injects early in an episode, until one has ended for that cause."""
        while not (ended := [e for e in online(run) if cause in (e.fault or "")]):
            for stiffness in (3000, 2000):  # A reset, and its end.
                wait_for(
                    lambda k=stiffness: actor.has_died() or cell.parameters("task.k_pos_x") == [k]
                )
            sent, stored = len(cell.targets()), len(online(run))
            wait_for(lambda sent=sent: actor.has_died() or len(cell.targets()) > sent + 2)
            inject()
            wait_for(lambda stored=stored: actor.has_died() or len(online(run)) > stored)
            recover_run()
        return ended[0]

    def kill_a_camera():
        children = psutil.Process(actor.popen.pid).children(recursive=True)
        next(child for child in children if "camera_child" in " ".join(child.cmdline())).kill()

    assert ends_an_episode("reflex", lambda: cell.inject("reflex")).is_terminal
    frozen = ends_an_episode(
        "s old", lambda: cell.inject("freeze_cameras"), lambda: cell.inject("clear")
    )
    assert not frozen.is_terminal
    assert not ends_an_episode("ended by signal 9", kill_a_camera).is_terminal
    stored = [episode.id for episode in online(run)]
    actor.popen.send_signal(signal.SIGINT)
    assert actor.popen.wait() == 130
    assert [episode.id for episode in online(run)][: len(stored)] == stored
    assert "Reopening camera" in actor.said and "Fault: the robot stopped itself" in actor.said

    # The real rig's config on the same simulator: it must be armed, and the classifier judges.
    cell.bridge.stop()
    cameras = [
        f"rig.cameras.{name}={{driver:ros,source:{name}/color/image_raw,exposure_us:null}}"
        for name in CAMERAS
    ]
    cell.keys = [
        *cameras,
        *cell.keys,
        "rig=fr3",
        "rig.impedance.rate_hz=500",
        "rig.bridge.pause_s=60",
        *(f"rig.bridge.limits.{corner}" for corner in CELL_BOX),
    ]
    cell.start_bridge()
    trial = cell.run(*COMMAND, "eval", f"run={run}", "episodes=1", *cell.keys)
    wait_for(lambda: trial.has_died() or "Disarmed: an actor has started" in cell.bridge.said)
    cell.bridge.type("arm")
    assert trial.popen.wait() == 0 and "its bridge is driving the simulator" in trial.said
    assert json.loads((run / "eval/000/result.json").read_text())["judge"] == "classifier"
