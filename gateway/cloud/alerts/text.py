"""An alert, and its text in English or Chinese."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from gateway.cloud.alerts import words
from gateway.cloud.config import Language

# These go first, and repeat until they are acknowledged. Those after the forced door keep customers out.
PRIORITIES = {"fire": 2} | dict.fromkeys(
    ("forced_open", "help", "openings_fail", "board_offline", "journal_fault", "not_answering", "broker"), 1
)
# With these limits, any one alert fits the smallest chat message, which has 2,048 bytes.
_NAME_BYTES, _DETAILS_BYTES = 120, 400


@dataclass(frozen=True, kw_only=True)
class Alert:
    """It waits in the database as JSON, so a new field needs a default.

    `active` is false for an all-clear. `place` is the id of a reader or a board, and otherwise of the door.
    `ended` is for an alert that still waits to be acknowledged, although its all-clear has come.
    """

    name: str
    active: bool
    at: float
    gateway: str = ""
    store_name: str | None = None
    time_zone: str | None = None
    place: str = ""
    door: str = ""
    door_name: str | None = None
    cause: str | None = None
    details: Mapping[str, Any] | None = None
    reminder: bool = False
    ended: bool = False


def title(alerts: Sequence[Alert], language: Language) -> str:
    side = language == "zh"
    if len(alerts) > 1:
        return words.SEVERAL[side].format(len(alerts))
    kind = words.ALERT if alerts[0].active else words.ALL_CLEAR
    return words.COLON[side].join(filter(None, (kind[side], _store(alerts[0]))))


def line(alert: Alert, language: Language, public_url: str | None = None) -> str:
    """For a store without a time zone, the time is in the server's, which the variable TZ sets."""
    zone = ZoneInfo(alert.time_zone) if alert.time_zone else None
    when = datetime.fromtimestamp(alert.at, UTC).astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")
    text = words.COLON[language == "zh"].join(filter(None, (_store(alert), sentences(alert, language))))
    page = f"store/{quote(alert.gateway)}" if alert.gateway else "alerts"
    return f"{text} ({when}) {public_url}/console/#at={page}" if public_url else f"{text} ({when})"


def sentences(alert: Alert, language: Language) -> str:
    """What happened, why, and what to do."""
    side, known = language == "zh", words.ALERTS.get(alert.name, words.UNKNOWN)
    door, place = _door(alert, side), _short(alert.place)
    if place:
        at_a_door = alert.door not in ("", alert.place)
        place = (words.PLACE_AT_DOOR if at_a_door else words.PLACE)[side].format(place, door)
    what = known.what if alert.active else words.ENDINGS.get(alert.cause or "", known.all_clear)
    text = what[side].format(name=_short(alert.name), door=door, place=place)
    parts = [text[:1].upper() + text[1:]]
    if alert.name == "help":
        parts += [
            *_call_for_help(alert, side),
            known.advice[side],
            words.REMINDER[side] if alert.reminder else "",
        ]
    elif alert.active:
        if alert.cause in words.CAUSES:
            parts += [each[side] for each in words.CAUSES[alert.cause]]
        else:
            parts.append(words.OTHER_CAUSE[side].format(_short(alert.cause)) if alert.cause else "")
            parts.append(known.advice[side])
        parts.append(words.DETAILS[side].format(_details(alert.details)) if alert.details else "")
        parts.append(words.ENDED[side] if alert.ended else "")
        parts.append(words.REMINDER[side] if alert.reminder else "")
    return words.SPACE[side].join(filter(None, parts))


def _call_for_help(alert: Alert, side: bool) -> list[str]:
    """Why they called, what they tried, and what they wrote."""
    details = alert.details or {}
    parts = [words.HELP_CAUSES.get(alert.cause or "", ("", ""))[side]]
    if details.get("attempts"):
        zone = ZoneInfo(alert.time_zone) if alert.time_zone else None
        at = datetime.fromtimestamp(details["tried_at"], UTC).astimezone(zone).strftime("%H:%M %Z")
        outcome = words.OUTCOMES.get(details["outcome"], words.OUTCOMES["unknown"])[side]
        door = _door(replace(alert, door=details["door"]), side)
        parts.append(words.TRIED[side].format(count=details["attempts"], door=door, at=at, outcome=outcome))
        if (reason := details["reason"]) in words.CAUSES:
            parts.append(words.CAUSES[reason][0][side])
        elif reason:
            parts.append(words.OTHER_CAUSE[side].format(_short(reason)))
    else:
        parts.append(words.NOT_TRIED[side])
    wrote = " / ".join(_short(each, _DETAILS_BYTES // 2) for each in details.get("wrote", ()))
    return [*parts, words.WROTE[side].format(wrote)]


def _door(alert: Alert, chinese: bool) -> str:
    door = alert.door or alert.place
    if alert.door_name:
        return words.NAMED_DOOR[chinese].format(_short(alert.door_name))
    if chinese and door in words.USUAL_DOORS:
        return words.USUAL_DOORS[door]
    return words.DOOR[chinese].format(_short(door)) if door else words.A_DOOR[chinese]


def _details(details: Mapping[str, Any]) -> str:
    def shown(name: str, value: object) -> str:
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        return text if name == "detail" else f"{name.replace('_', ' ')}: {text}"

    return _short("; ".join(shown(*each) for each in details.items()).rstrip("."), _DETAILS_BYTES)


def _store(alert: Alert) -> str:
    return f"{_short(alert.store_name)} ({alert.gateway})" if alert.store_name else alert.gateway


def _short(text: str, most_bytes: int = _NAME_BYTES) -> str:
    """On one line, so that a store's text cannot pass for another alert."""
    data = " ".join(text.split()).encode(errors="replace")
    return data[:most_bytes].decode(errors="ignore") + ("…" if len(data) > most_bytes else "")
