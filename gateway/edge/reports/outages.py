"""When commands could not reach the store, according to its own events."""

from collections.abc import Iterable, Iterator

from gateway.edge.doctor.time_text import date, duration
from gateway.protocol.names import EventName
from gateway.protocol.tokens import Claims

EVENTS = (EventName.LINK_LOST, EventName.LINK_RESTORED, EventName.STARTED)
# A link that falls silent is noticed only when a ping goes unanswered.
NOTICED_WITHIN_S = 120
# A restart that is shorter than this is over before a command expires.
_BRIEF_S = 5


def find_outages(events: Iterable[Claims]) -> Iterator[Claims]:
    """Each has `kind`, `since`, `until` (None if it has not ended), `certain` and `cause`. Oldest first."""
    lost: Claims | None = None
    for event in events:
        if event["event"] == EventName.LINK_LOST:
            lost = event
        elif event["event"] == EventName.LINK_RESTORED:
            yield _link_outage(lost, event)
            lost = None
        else:
            if lost:
                yield _link_outage(lost, None) | {"until": event["iat"]}
                lost = None
            if "down_since" in event and event["iat"] - event["down_since"] >= _BRIEF_S:
                clean = event.get("last_stop") == "clean"
                yield {
                    "kind": "service",
                    "since": event["down_since"],
                    "until": event["iat"],
                    "certain": bool(event.get("down_since_exact")),
                    "cause": "it was stopped" if clean else "an unclean stop: a power cut or a crash",
                }
    if lost:
        yield _link_outage(lost, None)


def _link_outage(lost: Claims | None, restored: Claims | None) -> Claims:
    first, last = lost or {}, restored or {}
    outage = {
        "kind": "link",
        "since": first["iat"] if lost else last["iat"] - last["down_s"],
        "until": last.get("iat"),
        "certain": not first.get("flapping") and last.get("count", 1) == 1,
        "cause": first.get("cause") or last.get("cause"),
    }
    return outage | {key: last[key] for key in ("count", "down_s") if key in last}


def covers(outage: Claims, at: float) -> bool:
    early_s = NOTICED_WITHIN_S if outage["kind"] == "link" else 0
    return bool(outage["since"] - early_s <= at and (outage["until"] is None or at <= outage["until"]))


def verdict(outages: list[Claims], at: float) -> str:
    """For outages that all cover that time."""
    if any(each["certain"] and each["since"] <= at for each in outages):
        return "The store was offline then."
    return "The store may have been offline then."


def describe(outage: Claims) -> str:
    since, until = outage["since"], outage["until"]
    span = f"from {date(since)}" + (f" to {date(until)}" if until else ", with no end recorded")
    if outage["kind"] == "service":
        state = "was not running" if outage["certain"] else "was down for all or the last part of the time"
        return f"The gateway {state} {span} ({outage['cause']})."
    if outage.get("count", 1) > 1:
        total = f"for {duration(outage['down_s'])} in all"
        return f"The link to the broker failed {outage['count']} times {span}, {total} ({outage['cause']})."
    length = f", for {duration(outage['down_s'])}" if "down_s" in outage else ""
    return f"The link to the broker was down {span}{length} ({outage['cause']})."
