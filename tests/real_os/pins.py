"""Wires between the machine's GPIO controller, a PL061, and a simulated relay module with sensors."""

import contextlib
import threading
import time

CHIP = "9030000.pl061"
_DEVICES = "/machine/unattached"


def wire_pins(machine, board, inputs):
    """Until the power is cut. QEMU's test protocol reports each output's level, and sets each input's."""
    [name] = (
        each["name"] for each in machine.monitor("qom-list", path=_DEVICES) if each["type"] == "child<pl061>"
    )
    pins = machine.connect("pins")
    pins.connection.settimeout(None)

    def show_inputs():
        shown = {}
        while pins.connection.fileno() >= 0:
            for pin in inputs:
                if (level := board.input(pin)) != shown.get(pin):
                    shown[pin] = level
                    pins.write(f"set_irq_in {_DEVICES}/{name} unnamed-gpio-in {pin} {level:d}")
            time.sleep(0.02)

    def follow_outputs():
        with contextlib.suppress(OSError):
            while True:
                match pins.readline().split():
                    case ["IRQ", edge, pin] if int(pin) not in inputs:
                        board.set_level(int(pin), edge == "raise")

    pins.write(f"irq_intercept_out {_DEVICES}/{name}")
    for wire in (show_inputs, follow_outputs):
        threading.Thread(target=wire, daemon=True).start()
