"""A made-up SpaceMouse Compact at the level of HID reports, under the real pyspacemouse."""

import struct
from collections import deque

from easyhid import HIDException

FULL = 350


class Hid:
    vendor_id, product_id = 0x256F, 0xC635
    product_string = manufacturer_string = serial_number = ""
    release_number = 1

    def __init__(self, path):
        path.touch()
        self.path, self.reports = str(path), deque()
        self.error, self.may_open = None, True

    def move(self, right=0, back=0, down=0, about_right=0, about_back=0, about_down=0):
        """HID's own axes, which come in two reports."""
        self.reports.append(struct.pack("<B3h", 1, right, back, down))
        self.reports.append(struct.pack("<B3h", 2, about_right, about_back, about_down))

    def press(self, bits):
        self.reports.extend(struct.pack("<BB5x", 3, each) for each in (bits, 0))

    def unplug(self):
        self.error, self.may_open = HIDException("Failed to read from HID device: -1"), False

    def open(self):
        if not self.may_open:
            raise HIDException("Failed to open device")

    def read(self, size):
        if self.error:
            raise self.error
        return bytearray(self.reports.popleft() if self.reports else b"")

    def set_nonblocking(self, nonblocking):
        assert nonblocking

    def close(self):
        pass


def plug_in(monkeypatch, *devices):
    class Bus:
        device_list = devices

        def find(self):
            return devices

    monkeypatch.setattr("pyspacemouse.api.Enumeration", Bus)
