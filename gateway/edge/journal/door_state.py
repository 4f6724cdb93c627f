"""The alarms and modes that events last reported, so that the next process can report their end."""

import sqlite3
from typing import NamedTuple

from gateway.edge.core.messages import Event
from gateway.protocol.names import Alarm, EventName, Mode

# The release before this one clears these in the table `alarms`, and all others in `later_alarms`.
# A store can go back to it, so each name stays in its table.
_IN_ALARMS = frozenset(
    {
        Alarm.FORCED_OPEN,
        Alarm.HELD_OPEN,
        Alarm.RELOCK_FAILED,
        Alarm.UNCOMMANDED_RELEASE,
        Alarm.SENSOR_FAULT,
        Alarm.BOARD_OFFLINE,
        Alarm.FIRE,
        Alarm.JOURNAL_FAULT,
    }
)


class ReportedMode(NamedTuple):
    mode: str
    command_id: str | None


class Reported(NamedTuple):
    alarms: list[tuple[Alarm, str]]  # each with its place
    modes: dict[str, ReportedMode]  # by door, where it is not normal


def note(db: sqlite3.Connection, event: Event) -> None:
    if event.active is not None:
        table = "alarms" if event.event in _IN_ALARMS else "later_alarms"
        if event.active:
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", (event.name, event.place))
        else:
            db.execute(f"DELETE FROM {table} WHERE name = ? AND place = ?", (event.name, event.place))
    elif event.event is EventName.MODE_CHANGED:
        db.execute("REPLACE INTO modes VALUES (?, ?, ?)", (event.door, event.more["mode"], event.command_id))


def load(db: sqlite3.Connection) -> Reported:
    alarms = db.execute("SELECT name, place FROM alarms UNION SELECT name, place FROM later_alarms")
    modes = db.execute("SELECT door, mode, command_id FROM modes WHERE mode != ?", (Mode.NORMAL.value,))
    return Reported(known_alarms(alarms.fetchall()), {door: ReportedMode(*rest) for door, *rest in modes})


def known_alarms(rows: list[tuple[str, str]]) -> list[tuple[Alarm, str]]:
    """An alarm of a later release is left in its table, for that release to clear."""
    return [(Alarm(name), place) for name, place in rows if name in list(Alarm)]
