"""One board and one door on a clock that the test turns by hand."""

from pymodbus.framer import FramerRTU

from firmware_sim import Site, Wire

READ_RELAYS = "01 01 00 00 00 08 3D CC"
RELAY_ON = "01 05 00 00 FF 00 8C 3A"
RELAY_OFF = "01 05 00 00 00 00 CD CA"
FLASH = "01 05 02 00 00 07 8D B0"


def rtu(message):
    """The frame for a message, with a CRC that the simulator had no part in."""
    data = bytes.fromhex(message)
    return spaced(data + FramerRTU.compute_CRC(data).to_bytes(2))


def spaced(data):
    return data.hex(" ").upper()


def front_door(site, board, **options):
    sensors = {
        "lock_sensor": Wire(1),
        "door_contact": Wire(2, "off"),
        "exit_button": Wire(3),
        "override": Wire(4),
    }
    return site.add_door("front", board, 1, **sensors | options)


class Bench:
    def __init__(self, kind="waveshare", *, seed=0, wire_time=False, framing="rtu", **options):
        self.now = 0.0
        self.site = Site(lambda: self.now, seed)
        self.bus = self.site.add_bus("bus", wire_time=wire_time)
        self.board = self.bus.add_board("main", kind, **options)
        self.connection = self.bus.connect(framing)

    def door(self, **options):
        return front_door(self.site, self.board, **options)

    def chunks(self, frame):
        return self.connection.receive(bytes.fromhex(frame))

    def ask(self, frame):
        return spaced(b"".join(data for _, data in self.chunks(frame)))

    def on(self):
        return [number for number in self.board.relay_numbers if self.board.relay(number)]
