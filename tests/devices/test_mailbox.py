import os

import pytest

from robot_rl.devices.mailbox import Mailbox


@pytest.fixture
def mailbox():
    mailbox = Mailbox(100)
    yield mailbox
    mailbox.file.close()


def test_only_the_newest_message_is_kept(mailbox):
    assert mailbox.newest() == b""
    for count in range(1000):
        mailbox.put(b"%d" % count)
    assert mailbox.newest() == mailbox.newest() == b"999"
    mailbox.put(b"x" * 101)
    assert mailbox.newest() == b"x" * 100


def test_a_writer_that_stops_at_any_byte_leaves_the_last_whole_message(mailbox, monkeypatch):
    write = os.pwrite
    for written_bytes in range(116):  # With its header, a message has 116.
        mailbox.put(b"a" * 100)
        mailbox.put(b"b" * 100)
        with monkeypatch.context() as patch:
            patch.setattr(
                os, "pwrite", lambda file, data, at, n=written_bytes: write(file, data[:n], at)
            )
            mailbox.put(b"c" * 100)
        assert mailbox.newest() == b"b" * 100
