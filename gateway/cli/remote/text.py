"""Results, events and statuses as lines for people."""

import datetime
import json
import time
from collections import Counter
from typing import Any

from gateway.client import Event, Outcome, Result, Status
from gateway.client.request import ECHOED, READ_ONLY_ACTIONS, within
from gateway.protocol.names import RELEASING_ACTIONS, Action

_DOORS_IN_FULL = 2
_MAX_STATUS_CHARS = 160


def describe_result(result: Result) -> list[str]:
    if result.status is not None:
        return _describe_status(result.gateway, result.status)
    if result.report is not None and result.outcome == Outcome.CONFIRMED:
        return describe_report(result)
    lines = [*describe_report(result), _verdict(result)]
    if result.code and result.outcome != Outcome.FAILED:
        lines.append(f"  PIN: {result.code} (it cannot be shown again)")
    if result.timings_ms:
        lines.append("  timings: " + ", ".join(f"{stage} {ms} ms" for stage, ms in result.timings_ms.items()))
    if result.action not in READ_ONLY_ACTIONS and result.expires_at is not None:
        again = f"--id {result.command_id} --exp {result.expires_at}"
        if result.action in ECHOED and result.action != Action.REVOKE:
            name = ECHOED[Action(result.action)]
            again = f"--{name.replace('_', '-')} {getattr(result, name)} {again}"
        unsettled = result.outcome == Outcome.UNKNOWN and result.seq is None
        lines.append(
            f"  to learn what became of it, repeat with {again}" if unsettled else f"  command: {again}"
        )
    return lines


def describe_report(result: Result) -> list[str]:
    return (
        [] if result.report is None else json.dumps(result.report, indent=2, ensure_ascii=False).split("\n")
    )


def summarise_result(result: Result) -> str:
    """For a store's row in a table."""
    if (status := result.status) is not None:
        heading = (
            f"version {status.get('version')}, keys version {status.get('keys_version')}{_alarms(status)}"
        )
        return "; ".join([heading, *_door_summary(status.get("doors", {}))])
    word = ", ".join(filter(None, [result.evidence or result.reason, _version(result)]))
    line = ": ".join(filter(None, [word, result.detail])) + _doubt(result)
    if result.action in RELEASING_ACTIONS and result.outcome == Outcome.UNKNOWN and result.expires_at:
        line += f"; ask this store again with --id {result.command_id} --exp {result.expires_at}"
    return line


def _doubt(result: Result) -> str:
    if result.matched is False:
        return "; NO PIN OR CARD HAS THIS ID, so only a pass of that id was ended. Check its spelling"
    if not result.alarms:
        return ""
    shut = ", so the door may have stayed shut" if result.outcome == Outcome.CONFIRMED else ""
    return f"; ALARMS: {' '.join(map(str, result.alarms))}{shut}"


def _version(result: Result) -> str | None:
    version = result.schedule_version or result.config_version
    return f"version {version}" if version and result.outcome == Outcome.CONFIRMED else None


def _verdict(result: Result) -> str:
    what = " ".join(filter(None, [result.action, result.credential, result.door, _version(result)]))
    detail = f": {result.detail}" if result.detail else ""
    cause = result.evidence or result.reason
    return f"{result.outcome} ({cause}): {what} at {result.gateway}{detail}{_doubt(result)}"


def _describe_status(gateway: str, claims: dict[str, Any]) -> list[str]:
    clock = "trusted" if claims.get("clock_trusted") else "not trusted"
    return [
        f"{gateway}: online, version {claims.get('version')}, clock {clock}{_alarms(claims)}",
        f"  keys (version {claims.get('keys_version')}): {', '.join(claims.get('key_ids', ()))}",
        *(f"  {_door(name, door)}" for name, door in claims.get("doors", {}).items()),
    ]


def _door(name: str, door: dict[str, Any]) -> str:
    return (
        f"{name}: lock {door.get('lock')}, contact {door.get('contact')}, {door.get('mode')}{_alarms(door)}"
    )


def _alarms(claims: dict[str, Any]) -> str:
    return f", ALARMS: {' '.join(claims['alarms'])}" if claims.get("alarms") else ""


def describe_message(message: Event | Status | Result) -> str:
    claims = message.claims or {}
    at = claims["iat"] if within(claims.get("iat"), 0, 2**35) else None
    if isinstance(message, Result):
        text = f"{_verdict(message)} command_id={message.command_id}"
    elif isinstance(message, Status):
        at, text = None if message.stale else message.as_of, _status_line(message)
    else:
        state = {None: "{}", True: "ALARM {}", False: "cleared {}"}[message.active]
        shown_apart = ("iss", "iat", "epoch", "seq", "event", "active")
        details = (f"{name}={value}" for name, value in claims.items() if name not in shown_apart)
        text = " ".join([state.format(message.event), *details])
    return f"{local_time(time.time() if at is None else at)} {message.gateway} {text}"


def _status_line(status: Status) -> str:
    if status.stale:
        last = "" if status.as_of is None else f" since {local_time(status.as_of)}"
        return f"offline: it has sent no status{last}"
    if not status.online:
        return "offline, since an unknown time" if status.as_of is None else "offline"
    online = "online" if status.as_of is not None else "last reported online, at an unknown time"
    line = "; ".join([online + _alarms(status.claims), *_door_summary(status.doors)])
    return line if len(line) <= _MAX_STATUS_CHARS else line[: _MAX_STATUS_CHARS - 3] + "..."


def _door_summary(doors: dict[str, Any]) -> list[str]:
    if len(doors) <= _DOORS_IN_FULL:
        return [_door(name, door) for name, door in doors.items()]
    states = Counter[str]()
    for door in doors.values():
        states[f"lock {door.get('lock')}" if door.get("lock") == "unknown" else str(door.get("lock"))] += 1
        if door.get("contact") == "open":
            states["open"] += 1
        if door.get("mode") != "normal":
            states[f"in {door.get('mode')}"] += 1
    parts = [f"{len(doors)} doors: " + ", ".join(f"{count} {state}" for state, count in states.most_common())]
    if alarms := [f"{name} {' '.join(door['alarms'])}" for name, door in doors.items() if door.get("alarms")]:
        parts.append(f"ALARMS at {len(alarms)}: {', '.join(alarms)}")
    return parts


def local_time(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).astimezone().isoformat(" ", "seconds")
