"""Faults in the exchange between a master and one board."""

from dataclasses import dataclass
from typing import Literal, get_args

from firmware_sim.checks import one_of, seconds

FaultKind = Literal["lost_request", "lost_reply", "late_reply", "corrupt_reply", "split_reply", "garbage"]
Only = Literal["writes", "reads"]

FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
DEFAULT_DELAY_S = {"late_reply": 0.5, "split_reply": 0.02}


@dataclass
class Fault:
    left: int | None
    only: Only | None
    delay_s: float


class Faults(dict[FaultKind, Fault]):
    def add(self, kind: FaultKind, count: int | None, only: Only | None, delay_s: float | None) -> None:
        one_of("fault", kind, FAULT_KINDS)
        one_of("only", only, (*get_args(Only), None))
        if count is not None and count < 1:
            raise ValueError(f"count must be 1 or more, not {count}")
        if delay_s is None:
            delay_s = DEFAULT_DELAY_S.get(kind, 0.0)
        seconds("delay_s", delay_s)
        self[kind] = Fault(count, only, delay_s)

    def take(self, kind: FaultKind, write: bool) -> Fault | None:
        """The fault, if it strikes this request. That uses up one of its count."""
        fault = self.get(kind)
        if fault is None or fault.only == ("reads" if write else "writes"):
            return None
        if fault.left is not None:
            fault.left -= 1
            if not fault.left:
                del self[kind]
        return fault
