import sys
import time

import numpy as np
import pytest

from builders import run_command, settings, wait_for
from hid import FULL, Hid, plug_in, receiver
from robot_rl.commands.doctor.finding import attempt
from robot_rl.commands.doctor.machine import input_device
from robot_rl.core.errors import InputError
from robot_rl.devices.spacemouse import SpaceMouse


@pytest.fixture
def hid(tmp_path, monkeypatch):
    plug_in(monkeypatch, device := Hid(tmp_path / "hidraw0"))
    return device


@pytest.fixture
def mouse(hid):
    with SpaceMouse(None, expiry_s=60) as mouse:
        yield mouse


@pytest.mark.parametrize(
    ("push", "axis"),
    [
        ("back", 0),
        ("right", 1),
        ("down", 2),
        ("about_back", 3),
        ("about_right", 4),
        ("about_down", 5),
    ],
)
def test_shifts_and_turns_share_the_axes_forward_left_and_up(hid, mouse, push, axis):
    hid.move(**{push: -FULL // 2})
    assert mouse.sample().axes.tolist() == (0.5 * np.eye(6)[axis]).tolist()


def test_a_release_behind_a_flood_is_zero_at_once_and_stays_so(hid, mouse):
    with mouse._lock:  # They all arrive between two looks.
        for _ in range(20_000):
            hid.move(down=FULL)
        hid.move()
    while hid.reports:
        assert not mouse.sample().axes.any()
        time.sleep(0.001)
    hid.move(back=-2 * FULL)
    assert mouse.sample().axes[0] == 1


def test_a_push_that_is_not_repeated_expires(hid, mouse, monkeypatch):
    hid.move(down=FULL)
    assert mouse.sample().axes.any()
    now_s = time.monotonic()
    monkeypatch.setattr("time.monotonic", lambda: now_s + 61)
    assert not mouse.sample().axes.any()


def test_a_click_between_two_samples_is_given_once(hid, mouse):
    hid.press(0b10)
    hid.press(0b01)
    assert [mouse.sample().commands for _ in range(2)] == [["success", "gripper"], []]


def test_unplugging_zeroes_it_until_it_is_back(hid, mouse):
    hid.move(down=FULL)
    assert mouse.sample().axes.any()
    hid.unplug()
    lost = mouse.sample()
    assert lost.trouble == "the SpaceMouse is not connected" and not lost.axes.any()
    hid.error, hid.may_open = None, True
    wait_for(lambda: mouse.sample().trouble is None)
    assert not mouse.sample().axes.any()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_reader_leaves_no_push_in_force(hid, mouse):
    hid.move(down=FULL)
    assert mouse.sample().axes.any()
    hid.error = ValueError("a bug in the driver")
    mouse._reader.join()
    hid.error = None
    assert mouse.sample().trouble and not mouse.sample().axes.any()


def test_each_arm_gets_the_one_that_it_names(tmp_path, monkeypatch, capsys):
    left, right = Hid(tmp_path / "hidraw0"), Hid(tmp_path / "hidraw1")
    plug_in(monkeypatch, left, right)
    with pytest.raises(InputError, match=r"hidraw0, .*hidraw1\. Choose one with"):
        SpaceMouse(None, 60)
    (tmp_path / "by-id").symlink_to(right.path)
    with SpaceMouse(left.path, 60) as first, SpaceMouse(str(tmp_path / "by-id"), 60) as second:
        right.move(down=FULL)
        assert (first.sample().axes[2], second.sample().axes[2]) == (0, -1)
    assert capsys.readouterr().out == ""


def test_what_is_missing_is_named_with_its_fix(hid, monkeypatch):
    chosen = settings("operator=spacemouse")
    hid.keep_pushed(down=FULL)
    assert attempt(input_device, chosen).status == "ok"
    hid.may_open = False
    assert 'ATTRS{idVendor}=="256f"' in attempt(input_device, chosen).fix
    plug_in(monkeypatch)
    assert "Plug it into" in attempt(input_device, chosen).fix
    monkeypatch.setattr("pyspacemouse.api.Enumeration", lambda: None.hid_enumerate)
    assert "libhidapi-hidraw0" in attempt(input_device, chosen).fix
    monkeypatch.setitem(sys.modules, "pyspacemouse", None)
    assert "pip install pyspacemouse" in attempt(input_device, chosen).fix


@pytest.mark.parametrize("speaking", range(5))
def test_of_a_receivers_interfaces_the_one_that_speaks_is_kept(tmp_path, monkeypatch, speaking):
    plug_in(monkeypatch, *(nodes := receiver(tmp_path)))
    hid, other = nodes[speaking], nodes[speaking - 1]
    with SpaceMouse(None, 60) as mouse:
        other.report_battery()
        other.move()
        assert mouse.sample().trouble is None
        hid.move(down=FULL // 2, about_down=-FULL)
        assert mouse.sample().axes.tolist() == [0, 0, -0.5, 0, 0, 1]
        assert [node.is_open for node in nodes] == [node is hid for node in nodes]
        hid.unplug()
        assert mouse.sample().trouble
        hid.error, hid.may_open = None, True
        wait_for(lambda: mouse.sample().trouble is None)
        other.move(down=FULL)  # The nodes are numbered anew.
        assert mouse.sample().axes[2] == -1
    assert not any(node.is_open for node in nodes)


def test_an_idle_receiver_is_no_second_spacemouse_but_two_receivers_are(tmp_path, monkeypatch):
    nodes, wired = receiver(tmp_path), Hid(tmp_path / "hidraw10", "SpaceMouseWireless")
    plug_in(monkeypatch, *nodes, wired)
    with SpaceMouse(None, 60) as mouse:
        wired.press(0b10)
        assert mouse.sample().commands == ["success"]
        assert mouse.button_labels["success"] == "right button"
    plug_in(monkeypatch, *nodes, *receiver(tmp_path, first=5))
    with pytest.raises(InputError, match="Choose one with"):
        SpaceMouse(None, 60)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        ("SpaceNavigator", ["left button", "right button"]),
        ("SpaceMousePro", ["Menu", "Fit"]),
        ("SpaceMouseEnterprise", ["Menu", "Fit"]),
        ("SpacePilotPro", ["Menu", "Fit"]),
        ("SpaceExplorer", ["button 1", "button 2"]),
        ("UniversalReceiver", ["left button or Menu", "right button or Fit"]),
    ],
)
def test_each_model_has_two_named_buttons_and_no_others(tmp_path, monkeypatch, model, labels):
    plug_in(monkeypatch, hid := Hid(tmp_path / "hidraw0", model))
    with SpaceMouse(None, 60) as mouse:
        commands = []
        for bit in range(32):
            hid.press(1 << bit)
            commands.append(mouse.sample().commands)
        assert commands == [["gripper"], ["success"], *[[]] * 30]
        assert [mouse.button_labels[command] for command in ("gripper", "success")] == labels


def test_only_a_report_of_the_cap_keeps_a_push_in_force(hid, mouse, monkeypatch):
    hid.move(down=FULL)
    assert mouse.sample().axes.any()
    now_s = time.monotonic()
    monkeypatch.setattr("time.monotonic", lambda: now_s + 61)
    hid.report_battery()
    hid.press(0b01)
    assert not mouse.sample().axes.any()


def test_doctor_passes_only_a_spacemouse_that_reports_a_push(tmp_path, monkeypatch):
    chosen = settings("operator=spacemouse")
    with monkeypatch.context() as patch:
        patch.setattr("robot_rl.commands.doctor.machine._PUSH_S", 0.05, raising=False)
        plug_in(monkeypatch, zeros := Hid(tmp_path / "hidraw9"))
        zeros.keep_pushed()
        assert attempt(input_device, chosen).status == "fail"
        plug_in(monkeypatch, *(nodes := receiver(tmp_path)))
        assert "reports no push" in attempt(input_device, chosen).detail
    nodes[3].keep_pushed(back=FULL)
    found = attempt(input_device, chosen)
    assert found.status == "ok" and "hidraw3; left button or Menu: gripper" in found.detail


def test_a_missing_one_stops_the_start(tmp_path):
    keys = "operator=spacemouse", f"operator.person.device={tmp_path / 'hidraw9'}"
    done = run_command("record", "run=run", *keys, cwd=tmp_path)
    assert done.returncode == 2 and "SpaceMouse" in done.stderr
    assert "Console:" not in done.stderr and not (tmp_path / "run").exists()
