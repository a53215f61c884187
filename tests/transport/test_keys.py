import shutil

import pytest
import zmq
from curve import use_own_keys

from builders import free_address, in_process, wait_for
from robot_rl.core.errors import InputError
from robot_rl.transport.arm_link import Client, Server
from robot_rl.transport.arm_messages import Probe
from robot_rl.transport.keys import make_keys
from robot_rl.transport.link import MAX_MESSAGE_BYTES, ActorEnd, LearnerEnd
from robot_rl.transport.messages import Ping


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys", "robot")
    return tmp_path / "keys"


def copied(keys, to, *names):
    (folder := keys.with_name(to)).mkdir(exist_ok=True)
    for name in names:
        shutil.copy(keys / name, folder)
    return str(folder)


def crosses(actor, learner):
    wait_for(lambda: actor.send(Ping(7)))
    return wait_for(lambda: learner.receive(1))[1] == Ping(7)


def test_the_command_makes_private_keys_and_overwrites_none(tmp_path):
    to = f"to={tmp_path / 'clés du labo'}"
    made = in_process("keys", to)["files"]
    assert made == ["server.key", "server.key_secret", "client.key", "client.key_secret"]
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.key*")}
    assert all(file.stat().st_mode & 0o077 == 0 for file in before)
    with pytest.raises(InputError, match="already"):
        in_process("keys", to)
    with pytest.raises(InputError, match="name= must be"):
        in_process("keys", to, "name=../out")
    assert in_process("keys", to, "name=two")["files"] == ["two.key", "two.key_secret"]
    assert {file: file.read_bytes() for file in before} == before


def test_each_end_needs_only_its_own_secret(keys):
    lab = copied(keys, "lab", "server.key_secret", "robot.key")
    robot, address = copied(keys, "robot", "robot.key_secret", "server.key"), free_address()
    with LearnerEnd(address, lab) as learner, ActorEnd(address, robot) as actor:
        assert crosses(actor, learner)


@pytest.mark.parametrize(
    "kind", [(LearnerEnd, ActorEnd), (Server, Client)], ids=["learner", "bridge"]
)
@pytest.mark.parametrize("has", ["an unknown key", "another server's key", "no key"])
def test_a_stranger_is_turned_away_and_told_so(keys, kind, has):
    make_keys(other := keys.with_name("other"), "robot")
    if has == "an unknown key":
        copied(keys, "other", "server.key")
    address = free_address()
    with (
        kind[0](address, str(keys)) as server,
        kind[1](address, None if has == "no key" else str(other)) as stranger,
    ):

        def knock():
            stranger.send(Ping(1)) if kind[1] is ActorEnd else stranger.ask(Probe(), 0.01)
            assert server.receive(0.01) is None
            return stranger.turned_away()

        assert "key" in wait_for(knock)


def test_a_key_is_added_without_a_restart(keys):
    address = free_address()
    with LearnerEnd(address, str(keys)) as learner:
        make_keys(keys, "two")
        with ActorEnd(address, copied(keys, "two", "two.key_secret", "server.key")) as actor:
            assert crosses(actor, learner)


def test_missing_and_garbled_keys_are_named(keys):
    (keys / "robot.key_secret").write_text("not a key")
    with pytest.raises(InputError, match=r"robot\.key_secret is not a readable key"):
        ActorEnd(free_address(), str(keys))
    with pytest.raises(InputError, match=r"there is no key .*server\.key_secret"):
        LearnerEnd(free_address(), copied(keys, "empty"))


def test_a_message_over_the_limit_is_dropped_and_the_next_is_heard():
    address = free_address()
    with LearnerEnd(address) as learner, ActorEnd(address) as actor:
        with zmq.Context() as context, context.socket(zmq.DEALER) as flooder:
            flooder.linger = 0
            use_own_keys(flooder)
            with flooder.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hung_up:
                flooder.connect(address)
                flooder.send(bytes(MAX_MESSAGE_BYTES + 1), copy=False)
                wait_for(lambda: hung_up.poll(100))
        assert not learner._socket.poll(0) and crosses(actor, learner)
