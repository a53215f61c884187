"""Made-up SpaceMice at the level of HID reports, under the real pyspacemouse."""

import struct
from collections import deque

from easyhid import HIDException
from pyspacemouse import get_device_specs

FULL = 350


class Hid:
    """One hidraw node. As in the kernel, what it reports while nobody has it open is lost."""

    def __init__(self, path, model="SpaceMouseCompact", interface_number=0):
        path.touch()
        self.path, self.spec = str(path), get_device_specs()[model]
        self.interface_number, self.reports = interface_number, deque()
        self.error, self.may_open, self.is_open, self._held = None, True, False, None

    def move(self, right=0, back=0, down=0, about_right=0, about_back=0, about_down=0):
        """HID's own axes. Older models send the shifts and the turns in a report each."""
        shifts, turns = (right, back, down), (about_right, about_back, about_down)
        if self.spec.mappings["yaw"].channel == 1:
            self._send(struct.pack("<B6h", 1, *shifts, *turns))
        else:
            self._send(struct.pack("<B3h", 1, *shifts), struct.pack("<B3h", 2, *turns))

    def keep_pushed(self, **push):
        """Whoever opens it from now on hears of that push."""
        self._held = push

    def press(self, bits):
        self._send(*(struct.pack("<BI", 3, each) for each in (bits, 0)))

    def report_battery(self):
        self._send(bytes([0x17, 80, 0]))

    def unplug(self):
        self.error, self.may_open = HIDException("Failed to read from HID device: -1"), False

    def _send(self, *reports):
        if self.is_open:
            self.reports.extend(reports)


class _Handle:
    """As easyhid's HIDDevice, of which each enumeration makes new ones."""

    product_string = manufacturer_string = serial_number = ""
    release_number = 1

    def __init__(self, node):
        self._node, self._is_open = node, False
        self.path, self.interface_number = node.path, node.interface_number
        self.vendor_id, self.product_id = node.spec.vendor_id, node.spec.product_id

    def open(self):
        if not self._node.may_open:
            raise HIDException("Failed to open device")
        self._is_open = self._node.is_open = True
        if self._node._held is not None:
            self._node.move(**self._node._held)

    def read(self, size):
        if not self._is_open:
            raise HIDException("HIDDevice not open")
        if self._node.error:
            raise self._node.error
        if not self._node.reports:
            return bytearray()
        return bytearray(self._node.reports.popleft()[:size].ljust(size, b"\0"))

    def set_nonblocking(self, nonblocking):
        assert nonblocking

    def close(self):
        self._is_open = self._node.is_open = False
        self._node.reports.clear()


def receiver(folder, first=0):
    """A Universal Receiver has five interfaces, however many devices are paired with it."""
    return [Hid(folder / f"hidraw{first + n}", "UniversalReceiver", n) for n in range(5)]


def plug_in(monkeypatch, *nodes):
    class Bus:
        def __init__(self):
            self.device_list = [_Handle(node) for node in nodes]

        def find(self):
            return self.device_list

    monkeypatch.setattr("pyspacemouse.api.Enumeration", Bus)
