"""Actor and learner as real processes on real sockets, stopped and killed."""

import contextlib
import shutil
import signal
import subprocess

import psutil
import pytest

from builders import COMMAND, DEADLINE_S, Process, free_address, robot_rl, run_command, wait_for
from robot_rl.data.episode_file import decode_episode
from robot_rl.data.episode_store import EpisodeStore, episode_files
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.transport.keys import make_keys


@pytest.fixture
def start():
    processes = []

    def started(*words):
        command = [*COMMAND, *words, "--json"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.communicate()


def online(run):
    return [e for e in EpisodeStore(run / "episodes").without_images() if e.kind == "online"]


def test_an_interrupted_train_saves_stops_both_workers_and_resumes(tiny_run, start):
    before = len(online(tiny_run))
    launcher = start("train", f"run={tiny_run}", "robot_minutes=100")
    wait_for(lambda: len(online(tiny_run)) > before)
    workers = psutil.Process(launcher.pid).children()
    assert len(workers) == 2
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(DEADLINE_S) == 130
    assert not any(each.is_running() for each in workers)
    kept = online(tiny_run)
    unsent = map(decode_episode, tiny_run.glob("outbox/*.npz"))  # If the learner was slow.
    kept += [e for e in unsent if e.id not in EpisodeStore(tiny_run / "episodes")]

    steps = sum(e.steps for e in kept) + 5
    words = f"run={tiny_run}", f"steps={steps}", "pace=realtime", "operator=none"
    report = robot_rl("train", *words)
    assert (report["steps"], report["updates"]) == (steps, 2 * steps)
    *old, new = online(tiny_run)
    assert [e.id for e in old] == [e.id for e in kept]
    assert new.weights_versions.min() >= 2 * 60  # Never fresh weights.


def worker(launcher, name, but=None):
    def find():
        children = psutil.Process(launcher.pid).children()
        with contextlib.suppress(psutil.NoSuchProcess):  # A child may have just ended.
            return next((c for c in children if c != but and name in c.cmdline()), None)

    return wait_for(find)


def test_the_workers_end_when_their_launcher_is_killed_even_if_frozen(tiny_run, start):
    launcher = start("train", f"run={tiny_run}", "robot_minutes=100")
    workers = [worker(launcher, name) for name in ("actor", "learner")]
    wait_for(lambda: workers[0].num_threads() > 1)  # It has got to robot-rl's own code.
    workers[0].suspend()
    launcher.kill()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, workers)))
    assert sum(e.steps for e in online(tiny_run)) < 1000


def test_train_restarts_a_crashed_worker_but_only_so_often(tiny_run, tmp_path):
    words = [*COMMAND, "train", f"run={tiny_run}", "robot_minutes=100", "link.restarts=1"]
    launcher = Process(words, tmp_path / "log")
    (first := worker(launcher.popen, "learner")).kill()
    worker(launcher.popen, "learner", but=first).kill()
    assert launcher.popen.wait(DEADLINE_S) == 1
    assert "Restart 1 of 1" in launcher.said and "after 1 restarts (link.restarts)" in launcher.said


@pytest.mark.slow
def test_two_robots_serve_a_learner_that_began_with_nothing(tiny_run, tmp_path, start):
    lab, one, two = (tmp_path / name for name in ("lab", "one", "two"))
    shutil.copytree(tiny_run / "episodes", one / "episodes")
    config = shutil.copy(tiny_run / "config.yaml", one)
    make_keys(tmp_path / "keys", "robot")
    keys = f"link.address={free_address()}", f"link.keys={tmp_path / 'keys'}", "--config", config
    first = Process([*COMMAND, "actor", f"run={one}", *keys, "pace=realtime"], tmp_path / "log")
    try:
        learner = start("learner", f"run={lab}", *keys, "robot_minutes=100")
        wait_for(lambda: first.has_died() or online(lab))
        assert "another robot-rl command is writing" in run_command("learner", f"run={lab}").stderr
        learner.kill()
        first.says("The learner is silent. The actor carries on with weights")
        left = set(episode_files(one / "outbox"))
        alone = wait_for(lambda: set(episode_files(one / "outbox")) - left)
        learner = start("learner", f"run={lab}")
        second = start("actor", f"run={two}", *keys, "link.actor_name=two")
        wait_for(lambda: alone <= {e.id for e in online(lab)})
        wait_for(lambda: "two" in {e.actor for e in online(lab)})
        info = robot_rl("info", f"run={lab}", "verify=true")
    finally:
        assert first.stop() == 130
    assert second.poll() is None and learner.poll() is None
    assert len(info["actors"]) == 2 and info["actors"]["two"]["steps"] > 0
    ids = [each["id"] for each in info["episodes"]]
    assert len(set(ids)) == len(ids) and ids[:3] == list(episode_files(one / "episodes"))[:3]
    assert {e.classifier_sha256 for e in online(lab)} == {
        load_state_dict(lab / "classifier" / "model.safetensors").sha256()
    }


def test_an_actor_with_no_learner_gives_up_and_says_what_it_waited_for(tmp_path):
    address = free_address()
    done = run_command("actor", f"run={tmp_path}", f"link.address={address}", "link.timeout_s=0.2")
    assert done.returncode == 1
    assert f"no word from a learner at {address}" in done.stderr


def test_a_killed_recording_keeps_its_finished_episodes(tmp_path, start):
    recorder = start("record", f"run={tmp_path}", "episodes=1000")
    wait_for(lambda: len(EpisodeStore(tmp_path / "episodes")) >= 2)
    recorder.kill()
    recorder.wait()
    kept = robot_rl("info", f"run={tmp_path}")["episodes"]
    wanted = sum(e["end"] == "success" for e in kept) + 1
    assert robot_rl("record", f"run={tmp_path}", f"episodes={wanted}")["successes"] == wanted
    assert robot_rl("info", f"run={tmp_path}")["episodes"][: len(kept)] == kept
    starts = [tuple(e.tool_poses[0]) for e in EpisodeStore(tmp_path / "episodes").without_images()]
    assert len(set(starts)) == len(starts)
