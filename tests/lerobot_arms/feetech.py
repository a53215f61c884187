"""Six STS3215 servos on a serial port, for LeRobot's own SO-101 classes to talk to.

They answer in a process of their own. Their registers are in a file, which a test reads and writes.
"""

import json
import os
import subprocess
import sys
import tty
from pathlib import Path

import numpy as np

MOTORS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
MODEL, MIN_LIMIT, MAX_LIMIT, TORQUE, GOAL, PRESENT = 3, 9, 11, 40, 42, 56
# Beyond the real registers: counts of goals and of lost torque, and whether a goal is met at once.
GOALS, DROPS, IS_IDEAL = 200, 202, 204
PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 1, 2, 3, 0x82, 0x83
COUNTS_RAD = 4095 / (2 * np.pi)
MIDDLE, JAW_RAD = 2047.5, (-0.02, 1.745)
RANGES = [(0, 4095)] * 5 + [tuple(round(MIDDLE + COUNTS_RAD * each) for each in JAW_RAD)]


class Bus:
    def __init__(self, folder: Path, angles_rad, is_ideal=True):
        folder.mkdir(exist_ok=True)
        self.port, self._file = folder / "tty", folder / "registers"
        self.registers = np.memmap(self._file, np.uint8, "w+", shape=(len(MOTORS), 256))
        lows, highs = zip(*RANGES, strict=True)
        self.registers[:, IS_IDEAL] = is_ideal
        for address, values in ((MODEL, 777), (MIN_LIMIT, lows), (MAX_LIMIT, highs)):
            self.set(address, values)
        self.move(angles_rad)
        self.set(GOAL, self.get(PRESENT))
        calibration = {
            name: {
                "id": index + 1,
                "drive_mode": 0,
                "homing_offset": 0,
                "range_min": low,
                "range_max": high,
            }
            for index, (name, (low, high)) in enumerate(zip(MOTORS, RANGES, strict=True))
        }
        (folder / "own.json").write_text(json.dumps(calibration))
        self.keys = f"port: '{self.port}', id: own, calibration_dir: '{folder}'"
        self.plug_in()

    def plug_in(self):
        words = [sys.executable, __file__, self._file]
        self._process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        self.port.symlink_to(self._process.stdout.readline().strip())

    def close(self):
        """Unplugs it."""
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        self.port.unlink(missing_ok=True)

    def get(self, address):
        return self.registers[:, address : address + 2].copy().view("<u2").ravel().astype(int)

    def set(self, address, values):
        words = np.broadcast_to(values, len(MOTORS)).astype("<u2")
        self.registers[:, address : address + 2] = words[:, None].view(np.uint8)

    def move(self, angles_rad):
        self.set(PRESENT, np.round(MIDDLE + COUNTS_RAD * np.asarray(angles_rad)))

    def angles_rad(self, address=PRESENT):
        return (self.get(address) - MIDDLE) / COUNTS_RAD

    @property
    def has_torque(self):
        return bool(self.registers[:, TORQUE].all())


def _write(own, address, data):
    def count(counter):
        own[counter : counter + 2].view("<u2")[0] += 1

    if address == TORQUE and own[TORQUE] and not data[0]:
        count(DROPS)
    own[address : address + len(data)] = list(data)
    if address == GOAL:
        count(GOALS)
    if own[IS_IDEAL] and own[TORQUE]:
        own[PRESENT : PRESENT + 2] = own[GOAL : GOAL + 2]


def _serve(file):
    registers = np.memmap(file, np.uint8, "r+").reshape(len(MOTORS), -1)
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    print(os.ttyname(theirs), flush=True)
    port = os.fdopen(ours, "rb")

    def reply(servo, address=0, size=0):
        body = bytes([servo, size + 2, 0, *registers[servo - 1, address : address + size]])
        os.write(ours, b"\xff\xff" + body + bytes([~sum(body) & 0xFF]))

    while True:
        *_, servo, length = port.read(4)
        instruction, *given, _ = port.read(length)
        if instruction == SYNC_READ:
            for each in given[2:]:
                reply(each, *given[:2])
        elif instruction == SYNC_WRITE:
            for each, *data in np.reshape(given[2:], (-1, 1 + given[1])):
                _write(registers[each - 1], given[0], data)
        elif instruction == WRITE:
            _write(registers[servo - 1], given[0], given[1:])
            reply(servo)
        elif instruction in (PING, READ):
            reply(servo, *given)


if __name__ == "__main__":
    _serve(sys.argv[1])
