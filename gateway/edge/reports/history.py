"""Stored results and events, for people, programs and spreadsheets."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import TextIO

from gateway.common.spreadsheet import write_rows
from gateway.common.text import columns, printable, wrap
from gateway.edge.doctor.time_text import date, duration, local_time
from gateway.protocol.names import EventName, Outcome
from gateway.protocol.tokens import Claims

COLUMNS = (
    *("time", "clock_trusted", "seq", "type", "door", "board", "action", "outcome", "evidence", "reason"),
    *("event", "active", "command_id", "sub", "total_ms", "detail"),
    *("reader", "via", "credential", "down_s"),
)
OUTCOMES = [outcome.value for outcome in Outcome if outcome is not Outcome.PENDING]
TABLE_COLUMNS = 50
_MEASURED_ROWS = 200
UNTRUSTED = "? marks a time from a clock that was not synchronised."


def entry(claims: Claims) -> Claims:
    """With `time` first, in this machine's time zone."""
    time = {"time": local_time(claims["iat"]).isoformat(timespec="milliseconds")}
    return {**time, **claims, **time}


def when(claims: Claims) -> str:
    return date(claims["iat"]) + "?" * (claims.get("clock_trusted") is False)


def what(claims: Claims) -> str:
    if claims["type"] == "result":
        return f"{claims.get('action') or 'command'} {verdict(claims)}"
    if claims["event"] == EventName.PRESENTED:
        times = f" x{claims['count']}" if "count" in claims else ""
        return f"{claims['via']} {verdict(claims)}{times}"
    state = {None: "{}", True: "ALARM {}", False: "cleared {}"}[claims.get("active")]
    count = claims.get("count")
    extras = [
        claims.get("mode"),
        claims.get("reason"),
        "down_s" in claims and f"after {duration(claims['down_s'])}",
        count and (count > 1 or "down_s" not in claims) and f"x{count}",
        claims.get("flapping") and "again and again",
        claims.get("last_stop") == "unclean" and "after an unclean stop",
        "config_version" in claims and f"to version {claims['config_version']}",
    ]
    return " ".join([state.format(claims["event"]), *(str(each) for each in extras if each)])


def verdict(claims: Claims) -> str:
    return f"{claims['outcome']} ({claims.get('evidence') or claims.get('reason')})"


def place(claims: Claims) -> str:
    return str(claims.get("door") or claims.get("board") or claims.get("reader") or "")


def detail(claims: Claims) -> str | None:
    if "down_since" in claims:
        return f"down since {date(claims['down_since'])}" + " or later" * (not claims.get("down_since_exact"))
    return claims.get("cause") if claims.get("event") == EventName.LINK_LOST else claims.get("detail")


def sentence(claims: Claims) -> str:
    return ": ".join(filter(None, [place(claims), what(claims), detail(claims)]))


def write_table(records: Iterable[Claims], out: TextIO) -> int:
    """Ids and details get lines of their own, so that a row fits a phone. Returns the number of rows."""
    count, day, doubted, width = 0, "", False, columns(TABLE_COLUMNS)
    records = iter(records)
    first = list(itertools.islice(records, _MEASURED_ROWS))
    place_width = min(max((len(place(each)) for each in first), default=0), width // 4)
    for claims in itertools.chain(first, records):
        count += 1
        today, time = when(claims).split()
        doubted |= time.endswith("?")
        lines = [today] if today != day else []
        day = today
        lines += [f"{time:9} {place(claims):{place_width}}  {what(claims)}", *_notes(claims, width)]
        for line in map(printable, lines):
            out.write(f"{line if len(line) <= width else wrap(line, width=width)}\n")
    if doubted:
        out.write(f"{wrap(UNTRUSTED, width=width)}\n")
    return count


def _notes(claims: Claims, width: int) -> Iterator[str]:
    names = [f"  id {claims['command_id']}"] if claims["type"] == "result" else []
    if "outcome" in claims:
        names += [f"  {key} {claims[key]}" for key in ("reader", "credential", "sub") if key in claims]
    yield from filter(None, ["".join(names)] if sum(map(len, names)) <= width else names)
    if claims.get("alarms"):
        yield f"  alarms: {', '.join(claims['alarms'])}"
    if text := detail(claims):
        yield f"  {text}"


def write_json(records: Iterable[Claims], out: TextIO) -> None:
    """One array, written as it is read."""
    separator = ""
    out.write("[")
    for claims in records:
        out.write(f"{separator}\n{json.dumps(entry(claims))}")
        separator = ","
    out.write("\n]\n")


def write_csv(records: Iterable[Claims], out: TextIO, *, gateways: bool = False) -> None:
    """`gateways` adds a first column for the store."""
    names = ("gateway", *COLUMNS) if gateways else COLUMNS
    write_rows([names], out)
    for claims in records:
        row = {"clock_trusted": True, **entry(claims), "total_ms": claims.get("timings_ms", {}).get("total")}
        row.update(detail=detail(claims), gateway=claims.get("iss"))
        write_rows([map(row.get, names)], out)
