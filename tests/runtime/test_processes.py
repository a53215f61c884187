"""Actor and learner as real processes on real sockets, stopped and killed."""

import dataclasses
import json
import os
import signal
import subprocess

import psutil
import pytest

from builders import COMMAND, episode, free_address, robot_rl, run_command, settings, wait_for
from robot_rl.core.stopping import LAUNCHER_PID_VARIABLE
from robot_rl.core.trees import as_tree
from robot_rl.data.episode_file import decode_episode, encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.transport.messages import Ack, Amendment, Hello, Refusal, Upload, Weights, Welcome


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


def finished(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return json.loads(output)


def test_an_interrupted_train_saves_stops_both_halves_and_resumes(trained_run, start):
    before = len(online(trained_run))
    launcher = start("train", f"run={trained_run}", "robot_minutes=10")
    wait_for(lambda: len(online(trained_run)) > before)
    halves = psutil.Process(launcher.pid).children()
    assert len(halves) == 2
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(300) == 130
    assert not any(half.is_running() for half in halves)
    kept = online(trained_run)
    unsent = map(decode_episode, trained_run.glob("outbox/*.npz"))  # If the learner was slow.
    kept += [e for e in unsent if e.id not in EpisodeStore(trained_run / "episodes")]

    steps = sum(e.steps for e in kept) + 5
    words = f"run={trained_run}", f"steps={steps}", "pace=realtime", "operator=none"
    report = robot_rl("train", *words)
    assert (report["steps"], report["updates"]) == (steps, 2 * steps)
    *old, new = online(trained_run)
    assert [e.id for e in old] == [e.id for e in kept]
    assert new.weights_versions.min() >= 2 * 230  # Never fresh weights.


def test_the_halves_end_when_their_launcher_is_killed(trained_run, start):
    launcher = start("train", f"run={trained_run}", "robot_minutes=10")
    wait_for(
        lambda: sum("robot_rl" in c.cmdline() for c in psutil.Process(launcher.pid).children()) == 2
    )
    halves = psutil.Process(launcher.pid).children()
    launcher.kill()

    def is_gone(half):
        try:
            return half.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, halves)))
    assert sum(e.steps for e in online(trained_run)) < 1000


def test_each_episode_arrives_once_though_learner_and_actor_are_killed(
    trained_run, tmp_path, start
):
    link, outbox = f"link.address={free_address()}", tmp_path / "robot" / "outbox"
    learner_words = "learner", f"run={trained_run}", link, "steps=480"
    actor_words = "actor", f"run={outbox.parent}", link
    before = len(online(trained_run))
    learner, actor = start(*learner_words), start(*actor_words)
    wait_for(lambda: len(online(trained_run)) > before)
    learner.kill()
    unacknowledged = wait_for(lambda: [path.stem for path in outbox.glob("*.npz")])
    actor.kill()

    learner, actor = start(*learner_words), start(*actor_words)
    report = finished(learner)
    finished(actor)
    ids = [e.id for e in online(trained_run)]
    assert set(unacknowledged) <= set(ids) and len(set(ids)) == len(ids)
    assert (report["steps"], report["updates"]) == (480, 960)
    assert not list(outbox.glob("*.npz"))


def test_in_real_time_the_actor_practises_on_while_the_learner_is_away(
    trained_run, tmp_path, start
):
    link, outbox = f"link.address={free_address()}", tmp_path / "robot" / "outbox"
    learner = start("learner", f"run={trained_run}", link, "robot_minutes=10")
    before = len(online(trained_run))
    start("actor", f"run={outbox.parent}", link, "pace=realtime")
    wait_for(lambda: len(online(trained_run)) > before)
    learner.send_signal(signal.SIGSTOP)
    left = {path.stem for path in outbox.glob("*.npz")}
    waiting = wait_for(lambda: {path.stem for path in outbox.glob("*.npz")} - left)
    learner.send_signal(signal.SIGCONT)
    wait_for(lambda: waiting <= {e.id for e in online(trained_run)})


def test_the_learner_stores_a_repeat_once_and_refuses_what_does_not_fit(trained_run, start):
    address, store = free_address(), EpisodeStore(trained_run / "episodes")
    new = dataclasses.replace(store.load(online(trained_run)[0].id), id="feedbeef")
    start("learner", f"run={trained_run}", f"link.address={address}", "robot_minutes=10")
    with ActorEnd(address) as link:

        def answer(message):
            link.send(message)
            while isinstance(reply := wait_for(lambda: link.receive(1)), Weights):
                pass
            return reply

        refusal = answer(Hello(as_tree(settings("task.step_m=0.01").task)))
        assert "task.step_m is 0.02, not 0.01" in refusal.reason
        assert isinstance(answer(Hello(as_tree(settings().task))), Welcome)
        for misfit in (b"junk", encode_episode(episode())):
            assert isinstance(answer(Upload(misfit, None)), Refusal)
        for _ in range(2):
            assert answer(Upload(encode_episode(new), None)) == Ack("feedbeef", 230 + new.steps)
        assert isinstance(answer(Amendment("feedbeef", {"verdict": 7})), Refusal)
        for name in ("feedbeef", "../../elsewhere"):
            assert answer(sent := Amendment(name, {"dropped": True})) == sent
    assert len(EpisodeStore(trained_run / "episodes")) == len(store) + 1
    assert [
        path.name
        for path in trained_run.parent.rglob("*")
        if path.stem in ("feedbeef", "elsewhere")
    ] == ["feedbeef.json"]


def test_an_actor_with_no_learner_gives_up_and_says_what_it_waited_for(tmp_path):
    address = free_address()
    done = run_command("actor", f"run={tmp_path}", f"link.address={address}", "link.timeout_s=0.2")
    assert done.returncode == 1
    assert f"no word from a learner at {address}" in done.stderr


def test_under_train_the_actor_waits_for_a_learner_that_is_slow_to_start(
    tmp_path, start, monkeypatch
):
    monkeypatch.setenv(LAUNCHER_PID_VARIABLE, str(os.getpid()))
    with LearnerEnd(address := free_address()) as link:
        actor = start("actor", f"run={tmp_path}", f"link.address={address}", "link.timeout_s=0.2")
        for _ in range(2):  # The second hello comes long after the timeout.
            wait_for(lambda: link.receive(1) or actor.poll() is not None)
    assert actor.poll() is None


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
