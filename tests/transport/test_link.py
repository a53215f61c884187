import dataclasses

import msgpack
import numpy as np
import pytest
import zmq
from curve import use_own_keys
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from builders import free_address, wait_for
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.transport.messages import (
    Ack,
    HandshakeError,
    Message,
    ModelUpdate,
    Register,
    Status,
    Upload,
    Weights,
)
from robot_rl.transport.sockets import checked_address
from robot_rl.transport.wire import MalformedMessage, decode, encode

STATE_DICT = StateDict({"w": np.arange(6, dtype="f4").reshape(2, 3).T}, {"threshold": 0.5})
MESSAGES = [
    Register({"name": "peg"}, "arm", "1", ["abcdef12"]),
    Status(1, True, 10, "forward", ["abcdef12"], "full"),
    ModelUpdate(STATE_DICT, STATE_DICT, STATE_DICT, "arm", 0, 600),
    HandshakeError("no"),
    Upload("abcdef12", b"episode", np.ones((2, 3), np.float16)),
    Upload("abcdef12", b"episode", None, {"success_frames": [1]}),
    Ack("abcdef12", 10),
    Weights(STATE_DICT, 20, 10),
]


def test_every_message_crosses_a_socket_unchanged_both_ways():
    address = free_address()
    with LearnerEnd(address) as learner, ActorEnd(address) as actor:
        for message in MESSAGES:
            wait_for(lambda message=message: actor.send(message))
            learner.send(*wait_for(lambda: learner.receive(1)))
            echo = wait_for(lambda: actor.receive(1))
            assert type(echo) is type(message)
            assert_equal(dataclasses.asdict(echo), dataclasses.asdict(message))


@given(st.sampled_from(MESSAGES), st.integers(0), st.binary(max_size=4))
def test_a_mangled_message_is_read_or_called_malformed(message, place, noise):
    content = encode(message)
    place %= len(content)
    try:
        result = decode(content[:place] + noise + content[place + 1 :], Message)
    except MalformedMessage:
        return
    assert type(result) in map(type, MESSAGES)


def test_wrong_types_and_arrays_of_objects_are_malformed():
    with pytest.raises(MalformedMessage, match=r"Ack\.stored_steps has the wrong type"):
        decode(encode(Ack("abcdef12", "ten")), Message)
    with pytest.raises(MalformedMessage):
        decode(encode(Upload("", b"", np.array([object()]))), Message)


def test_another_protocol_version_is_refused_with_the_fix():
    address = free_address()
    with LearnerEnd(address) as learner, zmq.Context() as c, c.socket(zmq.DEALER) as other:
        use_own_keys(other)
        other.connect(address)
        other.send(msgpack.packb([99, "Register", {"new": 1}]))
        wait_for(lambda: learner.receive(0.1) or other.poll(0))
        assert "Install the same robot-rl" in decode(other.recv(), Message).reason


def test_sending_with_no_learner_returns():
    with ActorEnd(free_address()) as actor:
        for _ in range(3000):  # Past ZeroMQ's queue, where a blocking send would hang.
            assert not actor.send(MESSAGES[0])
        assert actor.receive(0) is None


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "192.0.2.1", "localhost.example", "eth0"])
def test_any_address_beyond_loopback_needs_keys(host):
    with pytest.raises(InputError, match=r"not on loopback.*robot-rl keys.*link\.keys="):
        checked_address(f"tcp://{host}:5555", "link.address")
    assert checked_address(f"tcp://{host}:5555", "link.address", "keys").endswith(":5555")


@pytest.mark.parametrize("address", ["5555", "tcp://127.0.0.1", "tcp://127.0.0.1:70000"])
def test_a_malformed_address_shows_the_form(address):
    with pytest.raises(InputError, match="must look like"):
        checked_address(address, "link.address")
