"""With no keys given, a link is its user's alone. Another home stands for another user."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import zmq

from builders import free_address, wait_for
from robot_rl.core.errors import InputError
from robot_rl.transport.arm_link import Client, Server
from robot_rl.transport.arm_messages import Probe
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.transport.messages import Ping

KINDS = pytest.mark.parametrize(
    ("serve", "connect"),
    [(LearnerEnd, ActorEnd), (Server, Client)],
    ids=["learner", "bridge"],
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "me"))
    return tmp_path / "me" / "robot-rl" / "keys"


def knock(client, server):
    client.send(Ping(1)) if isinstance(client, ActorEnd) else client.ask(Probe(), 0.01)
    return server.receive(0.01)


@KINDS
def test_only_the_same_user_gets_in(serve, connect, tmp_path, monkeypatch):
    with serve(address := free_address()) as server, connect(address) as own:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other"))
        with connect(address) as other:
            outcome = wait_for(lambda: knock(other, server) or other.turned_away())
        assert "they must run as one user" in outcome
        assert wait_for(lambda: knock(own, server))


@KINDS
def test_a_server_without_the_keys_is_told_nothing(serve, connect):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as plain:
        plain.bind(address := free_address())
        with connect(address) as client:

            def outcome():
                client.send(Ping(1)) if connect is ActorEnd else client.ask(Probe(), 0.01)
                return "heard" if plain.poll(10) else client.turned_away()

            assert "keys" in wait_for(outcome)


def test_the_twins_port_needs_the_keys_too(tmp_path, monkeypatch):
    with Server(None) as server:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other"))
        with Client(server.address) as other:
            assert "keys" in wait_for(lambda: knock(other, server) or other.turned_away())


def test_ends_that_start_at_once_agree_on_private_keys(folder):
    address, barrier = free_address(), Barrier(4)

    def start(kind):
        barrier.wait()
        return kind(address)

    with ThreadPoolExecutor(4) as pool:
        learner, *actors = pool.map(start, [LearnerEnd, ActorEnd, ActorEnd, ActorEnd])
    with learner:
        for actor in actors:
            with actor:
                wait_for(lambda actor=actor: actor.send(Ping(1)) or actor.turned_away())
                assert not actor.turned_away()
    assert list(folder.parent.iterdir()) == [folder]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *folder.iterdir()))


def test_keys_that_others_can_read_are_refused(folder):
    LearnerEnd(free_address()).close()
    folder.chmod(0o755)
    with pytest.raises(InputError, match="other users can reach the keys in"):
        LearnerEnd(free_address())


def test_a_user_with_no_home_to_write_to_has_a_link_too(tmp_path, monkeypatch):
    (tmp_path / "me").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with LearnerEnd(address := free_address()) as learner, ActorEnd(address) as actor:
        assert wait_for(lambda: knock(actor, learner))
