"""Keeping the remote settings that another sender made, when this service replaces its own. No I/O."""

from typing import Any

Values = dict[tuple[str, str], Any]  # by door and key


def set_by_others(held: Any, before: Any) -> dict[str, Any]:
    """`before` is the wish that the store's settings have replaced, if any."""
    earlier, theirs = (_values(before.content["settings"]), _values(before.theirs)) if before else ({}, {})
    return _nested({at: x for at, x in _values(held).items() if at in theirs or earlier.get(at) != x})


def merged(asked: dict[str, Any], theirs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to send, and which of it is still theirs. A null removes a value, and `{}` removes all."""
    named, before = _values(asked), _values(theirs)
    if not named or _nested(named) != _without_empty_doors(asked):
        return asked, {}  # The store names the mistake, if there is one.
    kept = {at: x for at, x in before.items() if named.get(at, x) == x}
    return _nested({at: x for at, x in (kept | named).items() if x is not None}), _nested(kept)


def _values(settings: Any) -> Values:
    doors = settings.get("doors") if isinstance(settings, dict) else None
    return {
        (door, key): value
        for door, values in (doors.items() if isinstance(doors, dict) else ())
        for key, value in (values.items() if isinstance(values, dict) else ())
    }


def _nested(values: Values) -> dict[str, Any]:
    doors: dict[str, dict[str, Any]] = {}
    for (door, key), value in values.items():
        doors.setdefault(door, {})[key] = value
    return {"doors": doors} if doors else {}


def _without_empty_doors(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"doors": {door: values for door, values in settings["doors"].items() if values != {}}}
