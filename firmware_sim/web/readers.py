"""The route that acts on a reader, and a reader's state as JSON."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from firmware_sim.readers.base import CardFormat, Reader, ReaderFault


class ReaderBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    plugged: bool | None = None
    faults: dict[ReaderFault, bool] = {}  # each lasts until it is set to false
    fault_once: ReaderFault | None = None
    card_format: CardFormat | None = None
    reverse_bytes: bool | None = None
    scan: str | None = None
    pin: str | None = None
    card: str | None = None
    keys: Annotated[str, Field(max_length=64)] | None = None


def change_reader(reader: Reader, body: ReaderBody) -> None:
    """Raises ValueError, or OSError if its link cannot be served."""
    if body.plugged is not None:
        (reader.plug if body.plugged else reader.unplug)()
    reader.set_card_format(body.card_format, body.reverse_bytes)
    for fault, active in body.faults.items():
        if active:
            reader.inject(fault, None)
        else:
            reader.clear(fault)
    if body.fault_once:
        reader.inject(body.fault_once)
    for value, act in (
        (body.scan, reader.scan),
        (body.pin, reader.enter_pin),
        (body.card, reader.present_card),
        (body.keys, reader.press),
    ):
        if value is not None:
            act(value.strip())


def reader_state(reader: Reader) -> dict[str, Any]:
    return {
        "kind": reader.kind,
        "scans": reader.scans,
        "card_formats": {name: name == reader.card_format for name in reader.card_formats},
        "reverse_bytes": reader.reverse_bytes,
        "plugged": reader.plugged,
        "light": reader.light,
        "beeps": reader.beeps,
        "faults": {fault: fault in reader.faults for fault in reader.fault_kinds},
    }
