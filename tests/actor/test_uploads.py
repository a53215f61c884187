"""Both sides of the link, on real sockets, with no learning behind them."""

import contextlib
import dataclasses
import errno
import os
import time

import numpy as np
import pytest

from builders import DEADLINE_S, episode, fingerprint, free_address, settings, wait_for
from robot_rl.actor import outbox, upload_queue
from robot_rl.actor.client import LearnerClient
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore, episode_files
from robot_rl.data.labels import Review, load_labels, update_review
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.ingest import EpisodeIngest
from robot_rl.learner.server import LearnerServer, Models
from robot_rl.settings.compatibility import specs
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.transport.messages import (
    HandshakeError,
    LabelUpdate,
    Nack,
    Register,
    Status,
    Upload,
    Weights,
)

SMALL, BACKBONE, NO_FEATURES = ("task.image_size_px=32", "link.actor_name=arm"), "abc", np.zeros(0)
TASK, NOTHING = settings(*SMALL).task, StateDict({}, {})


def online_episode(**fields):
    frames = dict.fromkeys(TASK.cameras, np.zeros((4, 32, 32, 3), np.uint8))
    return episode(**{"images": frames} | fields)


class Lab(contextlib.ExitStack):
    """The learner has a turn whenever an actor waits."""

    def __init__(self, folder):
        super().__init__()
        self.run, self.robot = RunDirectory(folder / "lab"), RunDirectory(folder / "robot")
        self.address, self.link = free_address(), None
        self._deadline_s = time.monotonic() + DEADLINE_S

    def start_learner(self):
        if self.link:
            self.link.close()
        self.link = self.enter_context(LearnerEnd(self.address))
        self.ingest, self.disk = EpisodeIngest(self.run, settings(*SMALL)), Disk(self.run.path, 0)
        self.server = LearnerServer(self.link, settings(*SMALL), self.ingest, self.disk, BACKBONE)
        self.server.models = Models(NOTHING, NOTHING, NOTHING)
        self.server.publications.append(Weights(NOTHING, 1, 0))

    def turn(self):
        assert time.monotonic() < self._deadline_s
        if self.link:
            self.server.serve_once()
        return False

    def actor(self, *keys, trunk=BACKBONE, run=None):
        link = self.enter_context(ActorEnd(self.address))
        return LearnerClient(link, run or self.robot, settings(*SMALL, *keys), self.turn, trunk)

    def joined(self, **options):
        client = self.actor(**options)
        assert client.join()
        return client

    def until(self, client, condition):
        wait_for(lambda: self.turn() or client.take_newest_weights() or condition())

    def ask(self, link, message, kind):
        wait_for(lambda: link.send(message))
        return wait_for(lambda: self.turn() or (isinstance(got := link.receive(0), kind) and got))

    def stored(self):
        return [path.stem.partition("-")[2] for path in sorted(self.run.episodes_dir.glob("*.npz"))]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(upload_queue, "_PING_EVERY_S", 0.05)
    with Lab(tmp_path) as lab:
        yield lab


def test_a_review_that_comes_with_an_episode_is_stored_before_it(lab, monkeypatch):
    lab.start_learner()
    client, item, add, seen = lab.joined(), online_episode(), lab.ingest.store.add, []
    monkeypatch.setattr(
        lab.ingest.store, "add", lambda *given: (seen.append(load_labels(lab.run)), add(*given))
    )
    client.upload(item, NO_FEATURES, {"pending": "short"})
    lab.until(client, lambda: seen)
    assert seen[0].review(item.id).is_pending


def test_a_verdict_given_in_mid_motion_outlives_the_actor(lab):
    lab.start_learner()
    client, item = lab.joined(), online_episode()
    client.upload(item, NO_FEATURES, {"pending": "short"})
    client.write_label_ahead(item.id, {"verdict": "failure"})
    lab.until(client, lambda: not client._uploads.has_pending)  # The earlier review's ack.
    wait_for(lambda: b"failure" in (lab.robot.outbox_dir / f"{item.id}.json").read_bytes())
    lab.joined()
    assert load_labels(lab.run).review(item.id) == Review(verdict="failure", pending="short")


def test_a_backlog_and_its_reviews_outlive_the_actor_and_arrive_in_order(lab):
    items, first = [online_episode() for _ in range(11)], lab.actor()
    for item in items:
        first.upload(item, NO_FEATURES)
    first.update_label(items[-1].id, {"verdict": "failure"})
    first.update_label(items[-1].id, {"dropped": True})
    for age_s, path in enumerate(sorted(lab.robot.outbox_dir.iterdir())):
        os.utime(path, (0, 1000 - age_s))  # The wall clock ran backwards.
    lab.start_learner()
    assert lab.joined().steps_done == 33
    assert lab.stored() == [item.id for item in items]
    assert load_labels(lab.run).reviews == {items[-1].id: Review(True, "failure")}
    assert not list(lab.robot.outbox_dir.iterdir())


@pytest.mark.parametrize("was_stored", [True, False])
def test_an_episode_arrives_once_though_the_learner_dies_before_its_answer(lab, was_stored):
    lab.start_learner()
    client, item = lab.joined(), online_episode()
    client.upload(item, NO_FEATURES)
    upload = wait_for(lambda: (got := lab.link.receive(1)) and type(got[1]) is Upload and got[1])
    if was_stored:
        lab.ingest.store_upload(upload)
    lab.start_learner()
    client.leave()
    assert (lab.stored(), client.steps_done) == ([item.id], 3)


def test_a_truncated_episode_is_restored_from_the_actors_copy_or_named(lab, monkeypatch, capsys):
    monkeypatch.setattr(outbox, "KEPT_COPIES", 2)
    lab.start_learner()
    client, (old, new, newest) = lab.joined(), [online_episode() for _ in range(3)]
    for item in (old, new, newest):
        client.upload(item, NO_FEATURES)
    client.leave()
    files, whole = episode_files(lab.run.episodes_dir), fingerprint(lab.run.episodes_dir)
    for item in (old, new):
        os.truncate(files[item.id], 500)
    lab.start_learner()
    assert lab.joined().steps_done == 6
    del whole[files[old.id]]
    assert fingerprint(lab.run.episodes_dir) == whole
    (quarantine,) = (lab.run.damaged_dir / "episodes").iterdir()
    assert quarantine.name == files[old.id].name and str(quarantine) in capsys.readouterr().err


@pytest.mark.parametrize("cut", [lambda b: b[:500], lambda b: b[:500] + bytes(9) + b[509:]])
def test_a_damaged_file_in_the_outbox_is_named_and_holds_up_no_other(lab, cut, capsys):
    first, (bad, good) = lab.actor(), (online_episode(), online_episode())
    for item in (bad, good):
        first.upload(item, NO_FEATURES)
    path = episode_files(lab.robot.outbox_dir)[bad.id]
    path.write_bytes(cut(path.read_bytes()))
    lab.start_learner()
    lab.joined()
    assert lab.stored() == [good.id] and path.name in capsys.readouterr().err
    assert (lab.robot.damaged_dir / "outbox" / path.name).exists()


def test_demonstrations_go_up_with_their_labels_and_reviews(lab):
    demo, store = online_episode(kind="demo", sources="hhh"), EpisodeStore(lab.robot.episodes_dir)
    store.save_labels(demo.id, [0, 0, 1, 1], "operator")
    store.add(demo.id, encode_episode(demo))
    update_review(lab.robot, demo.id, {"note": "très bien"})
    lab.start_learner()
    for _ in range(2):
        assert lab.actor(trunk=None).upload_demos(DEADLINE_S)
    assert lab.stored() == [demo.id] and not lab.server.is_awaited
    assert lab.ingest.store.read_labels(demo.id) == store.read_labels(demo.id)
    assert load_labels(lab.run).review(demo.id).note == "très bien"


def test_actors_of_one_name_are_told_apart_until_one_leaves(lab, tmp_path):
    lab.start_learner()
    one, two = lab.joined(), lab.joined(run=RunDirectory(tmp_path / "two"))
    names = [(each.models.actor_name, each.models.actor_number) for each in (one, two)]
    assert names == [("arm", 0), ("arm-2", 1)]
    one.upload(online_episode(), NO_FEATURES)
    lab.until(two, lambda: two.steps_done == 3)
    one._link.close()
    lab.until(two, lambda: len(lab.server._actors) == 1)
    assert lab.joined().models.actor_name == "arm"


def test_the_handshake_names_the_difference(lab):
    lab.start_learner()
    with pytest.raises(InputError, match=r"task\.step_m is 0\.02, not 0\.01"):
        lab.actor("task.step_m=0.01").join()
    with pytest.raises(InputError, match=r"vision\.trunk_sha256 is 'abc', not 'xyz'"):
        lab.actor(trunk="xyz").join()
    link, own = lab.enter_context(ActorEnd(lab.address)), specs(TASK, BACKBONE)
    for key, change, named in [
        ("action", {"size": 7}, "action.size is 6, not 7"),
        ("observation", {"state": TASK.state_sizes | {"force_n": 6}}, "state.force_n is 3, not 6"),
    ]:
        hello = Register(own | {key: own[key] | change}, "arm", "1", [])
        assert named in lab.ask(link, hello, HandshakeError).reason


def test_an_actors_limits_may_be_tighter_than_the_learners_but_not_looser(lab):
    lab.start_learner()
    assert lab.actor("task.limits.force_n=40", "task.reset.spread_m=[0,0,0]").join()
    with pytest.raises(InputError, match=r"force_n is 75\.0, not 80\.0, and an actor's may only"):
        lab.actor("task.limits.force_n=80").join()


def test_nothing_unfit_is_stored_and_no_name_chooses_a_path(lab, tmp_path):
    lab.start_learner()
    link, own, sound = (
        lab.enter_context(ActorEnd(lab.address)),
        specs(TASK, BACKBONE),
        online_episode(),
    )
    assert not lab.ask(link, Upload(sound.id, encode_episode(sound)), Status).is_known
    for name, demos in (("../arm", []), ("arm", ["../x"])):
        lab.ask(link, Register(own, name, "1", demos), HandshakeError)
    assert lab.ask(link, Register(own, "arm", "1", []), Status).is_known
    not_finite = online_episode()
    not_finite.state["force_n"][1] = np.nan
    unfit = [
        episode(),
        not_finite,
        online_episode(kind="demo"),  # With no labels.
        online_episode(actor="../arm"),
        online_episode(tool_poses=np.zeros((4, 7))),
        dataclasses.replace(sound, rewards=np.full(3, 1e300)),
    ]
    uploads = [Upload(item.id, encode_episode(item)) for item in unfit]
    for upload in [*uploads, Upload("../../x", encode_episode(sound)), Upload(sound.id, b"junk")]:
        lab.ask(link, upload, Nack)
    lab.ask(link, LabelUpdate("../../x", {"dropped": True}), LabelUpdate)
    assert not fingerprint(tmp_path)


def test_weights_that_are_not_finite_are_never_used(lab, capsys):
    lab.start_learner()
    client = lab.joined()
    lab.server.publications.append(Weights(StateDict({"w": np.array([np.nan])}, {}), 2, 3))
    lab.until(client, lambda: "Weights 2 are not finite" in capsys.readouterr().err)
    assert client.weights.version == 1


def test_a_learner_with_a_nearly_full_disk_pauses_the_actor_and_stores_later(lab, capsys):
    lab.start_learner()
    client, item = lab.joined(), online_episode()
    lab.disk._min_free_mb = 1e12
    client.upload(item, NO_FEATURES)
    lab.until(client, lambda: not client.health()[0])
    assert not lab.stored() and "nearly full" in capsys.readouterr().err
    lab.disk._min_free_mb = 0
    assert client.wait_for_space()
    client.leave()
    assert lab.stored() == [item.id]


def test_a_write_that_finds_the_disk_full_is_repeated(tmp_path, capsys):
    errors = [OSError(errno.ENOSPC, "full")]

    def write():
        if errors:
            raise errors.pop()
        (tmp_path / "file").touch()

    Disk(tmp_path, 0).insist(write, lambda: False)
    assert (tmp_path / "file").exists() and "is full" in capsys.readouterr().err
