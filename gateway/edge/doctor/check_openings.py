"""doctor: the openings that a board or a lock failed lately. A jammed lock looks sound while at rest."""

import collections
import contextlib
import itertools
import time
from collections.abc import Iterator

from gateway.edge.config.doors import DoorSettings
from gateway.edge.config.model import Config
from gateway.edge.core.readback import ALREADY_RELEASED
from gateway.edge.doctor.findings import About, Finding
from gateway.edge.doctor.time_text import zoned_date
from gateway.edge.journal.query import Filter, JournalReader
from gateway.errors import UserError
from gateway.protocol.names import RELEASING_ACTIONS, EventName, Outcome, Reason
from gateway.protocol.tokens import Claims

RECENT_DAYS = 3
# A search by door or by date could take as long as the journal is.
_LATEST_RECORDS = 2000
_FAULT_IN_A_ROW = 2
_CAUSES: dict[str, str] = {
    Reason.LOCK_DID_NOT_RELEASE: (
        "check that the lock is wired to relay {relay}, its power, its sensor's wire, and for a jam"
    ),
    Reason.RELAY_DID_NOT_SWITCH: "relay {relay} may be dead; try another",
    Reason.DEVICE_UNREACHABLE: "check the power and the cable of board {board}",
    Reason.READBACK_LOST: "check the power and the cable of board {board}, and the diode at the lock",
}
# Reading the board shows whether the other causes are still there.
_SEEN_ONLY_BY_A_PULSE = (Reason.LOCK_DID_NOT_RELEASE, Reason.RELAY_DID_NOT_SWITCH)


def check_openings(config: Config, board: str) -> Iterator[Finding]:
    """For the doors whose relays are on this board."""
    openings: collections.defaultdict[str, list[Claims]] = collections.defaultdict(list)
    # A journal that cannot be read has a finding of its own.
    with contextlib.suppress(UserError):
        for claims in _recent_openings(JournalReader(config.gateway.state_dir)):
            openings[claims.get("door", "")].append(claims)
    for name, door in config.doors.items():
        if door.board == board and any(each["outcome"] != Outcome.CONFIRMED for each in openings[name]):
            yield _judge(name, door, openings[name])


def _recent_openings(reader: JournalReader) -> Iterator[Claims]:
    """Those that were confirmed, or that the hardware failed. Oldest first."""
    since = time.time() - RECENT_DAYS * 86400
    for latest in list(reader.records(Filter(), 1)) if reader.exists() else ():
        wanted = Filter(names=(*Outcome, EventName.PRESENTED), first_seq=latest.seq - _LATEST_RECORDS)
        for stored in reader.records(wanted):
            claims = stored.claims()
            is_opening = claims.get("action") in RELEASING_ACTIONS or claims["type"] == "event"
            tells = claims.get("outcome") == Outcome.CONFIRMED or claims.get("reason") in _CAUSES
            # A locker that was already open says nothing about its board.
            tells &= claims.get("detail") != ALREADY_RELEASED
            if is_opening and tells and claims["iat"] >= since:
                yield claims


def _judge(name: str, door: DoorSettings, openings: list[Claims]) -> Finding:
    about = About(f"door {name}")
    failures = [each for each in openings if each["outcome"] != Outcome.CONFIRMED]
    in_a_row = list(itertools.takewhile(lambda each: each["outcome"] != Outcome.CONFIRMED, openings[::-1]))
    reasons = collections.Counter(each["reason"] for each in failures)
    cause = (
        f"{len(failures)} of its last {len(openings)} openings went wrong: "
        f"{', '.join(f'{count} {reason}' for reason, count in reasons.items())}. "
        f"The latest was at {zoned_date(failures[-1]['iat'])}"
    )
    fix = _CAUSES[failures[-1]["reason"]].format(relay=door.relay, board=door.board)
    if not in_a_row:
        return about.note("openings_failed", f"{cause}, and it has opened since", fix)
    is_fault = sum(each["reason"] in _SEEN_ONLY_BY_A_PULSE for each in in_a_row) >= _FAULT_IN_A_ROW
    report = about.fault if is_fault else about.warning
    return report("openings_failed", cause, f"{fix}. Then prove it with `door-gateway test {name}`")
