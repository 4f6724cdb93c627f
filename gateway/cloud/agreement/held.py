"""What a store says that it holds, apart from the list of its grants and revocations. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gateway.client import UNNAMED_LOCKDOWN, PublicKey, key_list
from gateway.cloud.claims import Claims, digest_of, doors_of


@dataclass(frozen=True, kw_only=True)
class Versioned:
    """A door's schedule, or the settings. What the store did not tell is None."""

    version: int = 0
    hash: str | None = None
    key_x: str | None = None


@dataclass(frozen=True, kw_only=True)
class Held:
    """`at` is a time no later than that at which the store held this."""

    at: float
    digest: str
    epoch: str | None
    began_at: float | None
    doors: list[str]
    lockdowns: Mapping[str, list[str]]
    schedules: Mapping[str, Versioned]
    config_version: int
    keys_version: int
    # A status does not have the rest.
    is_report: bool = False
    total: int | None = None
    settings: Claims | None = None
    keys: Mapping[str, PublicKey] | None = None
    reads: Mapping[str, list[str]] | None = None
    wiring: str | None = None  # its hash

    @classmethod
    def from_report(cls, page: Claims, at: float) -> Self:
        same = ("digest", "epoch", "began_at", "doors", "lockdowns", "settings", "reads")
        return cls(
            **{name: page[name] for name in (*same, "config_version", "keys_version")},
            at=at,
            is_report=True,
            wiring=page.get("wiring"),
            total=None if page["sum"] is None else int(page["sum"], 16),
            keys=key_list(page["keys"]),
            schedules={
                door: Versioned(version=each["version"], hash=each["hash"], key_x=each["key_x"])
                for door, each in page["schedules"].items()
            },
        )

    @classmethod
    def from_status(cls, status: Mapping[str, Any], at: float, began_at: float | None) -> Self:
        """For a store that gives no report. `began_at` counts if its release does not tell that."""
        doors = doors_of(status)
        locked = [name for name, door in doors.items() if door.get("mode") == "lockdown"]
        return cls(
            at=at,
            digest=digest_of(status),
            epoch=status.get("epoch"),
            began_at=status.get("began_at") if "digest" in status else began_at,
            doors=list(doors),
            lockdowns={UNNAMED_LOCKDOWN: locked},
            schedules={
                name: Versioned(version=door.get("schedule_version") or 0) for name, door in doors.items()
            },
            config_version=status.get("config_version") or 0,
            keys_version=status.get("keys_version") or 0,
        )

    def trusts(self, key_x: str | None, action: str, door: str) -> bool:
        """Whether what that key signed still counts. Without a report, nothing says otherwise."""
        return self.keys is None or any(
            key.x == key_x and key.allows(action, door) for key in self.keys.values()
        )
