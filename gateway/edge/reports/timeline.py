"""The timeline of a command, a booking or a credential, and what else happened around it."""

from typing import Any

from gateway.edge.journal.journal import Entry
from gateway.edge.journal.query import Filter, JournalReader
from gateway.edge.reports import history, outages
from gateway.edge.reports.pages import PAGE_BYTES, fill
from gateway.protocol.names import Alarm, EventName
from gateway.protocol.tokens import Claims

Timeline = dict[str, Any]

AROUND_S = 600
_NEARBY_RECORDS = 5000
_SHOWN = 20
_SHOWN_OUTAGES = 5
_NOTABLE = (
    *Alarm,
    *outages.EVENTS,
    *(EventName.REFUSED, EventName.MODE_CHANGED, EventName.KEYS_CHANGED, EventName.CONFIG_CHANGED),
)
# Each list gets this much, so that a timeline fits on a page.
_LIST_BYTES = PAGE_BYTES // 4


def timeline_of(reader: JournalReader, name: str, around: float | None) -> Timeline:
    """`name` is a command's id, a credential's id or a `sub`. `around` is when it was sent or used."""
    timeline: Timeline = {"command_id": name, "found": False, "matched": None, "command": None}
    timeline |= {"result": None, "attempts": [], "events": [], "around": [], "outages": []}
    timeline |= {"complete_since": None, "sent_at": around}
    if not reader.exists():
        return timeline
    summary, known = reader.summary(), reader.command(name)
    timeline["complete_since"] = max(summary.began_at or 0, summary.pruned_before or 0) or None
    if known:
        timeline["matched"] = "command"
    else:
        timeline["matched"], timeline["attempts"] = _attempts(reader, name, around)
    chosen = _choose(timeline["attempts"], around)
    if chosen and chosen["type"] == "result":
        known = reader.command(chosen["command_id"])
    timeline["found"] = bool(known or chosen)

    last_seq = summary.last_seq or 0
    if known:
        at, seq = known[0].received_at, known[1] or last_seq
        timeline |= _command(reader, known[0], seq)
    elif chosen:
        at, seq, timeline["result"] = chosen["iat"], chosen["seq"], chosen
    elif around is None:
        timeline["around"] = _latest(_records(reader, _SHOWN, names=_NOTABLE))
        links = _records(reader, 2 * _SHOWN, names=outages.EVENTS)
        return timeline | {"outages": list(outages.find_outages(links))[-_SHOWN_OUTAGES:]}
    else:
        at, seq = around, _seq_at(reader, around) or last_seq
    timeline["around"] = _around(reader, at, seq, timeline["events"])

    # A command that is settled after an outage arrives long after it was first sent.
    expires_at = known[0].expires_at if known else None
    if around is None and expires_at is not None and expires_at < at:
        timeline["sent_at"] = expires_at
    if timeline["sent_at"] is not None:
        timeline["outages"] = _outages_at(reader, timeline["sent_at"], last_seq)
    return timeline


def _records(reader: JournalReader, limit: int | None = None, **wanted: Any) -> list[Claims]:
    return [history.entry(each.claims()) for each in reader.records(Filter(**wanted), limit)]


def _latest(records: list[Claims]) -> list[Claims]:
    return fill(reversed(records), _LIST_BYTES)[0][::-1]


def _seq_at(reader: JournalReader, at: float) -> int | None:
    return next((each.seq for each in reader.records(Filter(since=at))), None)


def _attempts(reader: JournalReader, name: str, around: float | None) -> tuple[str | None, list[Claims]]:
    """The latest commands and presentations of a credential or a `sub`, and which of the two it is."""
    wanted: dict[str, Any] = {"sub_or_credential": name, "names": history.OUTCOMES}
    found = [] if around is None else _records(reader, _SHOWN, **wanted, until=around + AROUND_S)
    if not (found := found or _records(reader, _SHOWN, **wanted)):
        return None, []
    return "credential" if any(each.get("credential") == name for each in found) else "sub", _latest(found)


def _choose(attempts: list[Claims], around: float | None) -> Claims | None:
    """The one whose timeline is shown in full."""
    if around is not None:
        return min(attempts, key=lambda each: abs(each["iat"] - around), default=None)
    return attempts[-1] if attempts else None


def _command(reader: JournalReader, entry: Entry, seq: int) -> Timeline:
    own = _records(
        reader, command_id=entry.id, first_seq=seq - _NEARBY_RECORDS, last_seq=seq + _NEARBY_RECORDS
    )
    return {
        "command": entry._asdict(),
        "result": next((each for each in own if each["type"] == "result"), None),
        "events": fill((each for each in own if each["type"] == "event"), _LIST_BYTES)[0],
    }


def _around(reader: JournalReader, at: float, seq: int, own: list[Claims]) -> list[Claims]:
    nearby = _records(reader, names=_NOTABLE, first_seq=seq - _NEARBY_RECORDS, last_seq=seq + _NEARBY_RECORDS)
    notable = [each for each in nearby if each not in own]
    # An alarm or a lockdown that began long before still explains.
    latest = {(each["event"], history.place(each)): each for each in notable if each["seq"] < seq}
    standing = [each for each in latest.values() if each.get("active") or each.get("mode") == "lockdown"]
    close = [each for each in notable if abs(each["iat"] - at) <= AROUND_S]
    shown, _ = fill(standing + sorted(close, key=lambda each: abs(each["seq"] - seq))[:_SHOWN], _LIST_BYTES)
    return [each for _, each in sorted({each["seq"]: each for each in shown}.items())]


def _outages_at(reader: JournalReader, at: float, last_seq: int) -> list[Claims]:
    seq = _seq_at(reader, at) or last_seq + 1
    before = _records(reader, 1, names=outages.EVENTS, last_seq=seq - 1)
    after = _records(reader, names=outages.EVENTS, first_seq=seq, last_seq=seq + _NEARBY_RECORDS)
    found = outages.find_outages(before + after)
    return [each for each in found if outages.covers(each, at)][:_SHOWN_OUTAGES]
