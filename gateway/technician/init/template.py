"""The text of a new configuration file. Its lines are short, for editing on a phone."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from gateway.errors import UserError
from gateway.technician.config_file import as_toml

Table = Mapping[str, str | int | float | list[str] | None]
FIRST_READER = "entrance"

_HEAD = """\
# Paths are relative to this file.
# After a change: door-gateway check,
# then restart the service.
"""
_COMMENTS = {
    "state_dir": "Holds the journal and lockdown.",
    "signing_key": "Private. Signs this gateway's results.",
    "trusted_keys": "The cloud's public keys. After set-keys,\nstate_dir/trusted-keys.json counts instead.",
    "listen": "Beyond loopback this needs\ncert_file and key_file.",
    "relay": "As printed on the board; BCM for gpio.",
    "pulse_s": "Seconds for which the lock is released.",
}
_SENSORS = """\
# Sensors: `door-gateway commission` works
# out these lines for your wiring.
# lock_sensor = { input = 1, released_when = "on" }
# door_contact = { input = 2, open_when = "off" }
# exit_button = { input = 3, pressed_when = "on" }
"""
_TAIL = """\
# For Prometheus, on 127.0.0.1:9464:
# [metrics]
"""


def table(path: tuple[str, ...], keys: Table, comments: Mapping[str, str] | None = None) -> str:
    """One TOML table, without the keys that are None."""
    lines = [f"[{tomlkit.key(map(_checked, path)).as_string()}]"]
    for key, value in keys.items():
        if value is not None:
            lines += [f"# {line}" for line in (comments or {}).get(key, "").splitlines()]
            lines.append(as_toml(key, _checked(value)))
    return "\n".join(lines) + "\n"


def config_text(tables: Mapping[tuple[str, ...], Table]) -> str:
    parts = [
        table(path, keys, _COMMENTS) + _SENSORS * _lacks_sensors(path, keys) for path, keys in tables.items()
    ]
    return "\n".join([_HEAD, *parts, _TAIL])


def _lacks_sensors(path: tuple[str, ...], keys: Table) -> bool:
    # A locker has no pulse to time, and its latch is its sensor.
    return (
        path[0] == "doors"
        and bool(keys.get("pulse_s"))
        and not any(isinstance(each, dict) for each in keys.values())
    )


def _checked(value: Any) -> Any:
    if not "".join(value if isinstance(value, str | list) else "").isprintable():
        raise UserError(f"{value!r} has a character that cannot be shown; type it again")
    return value
