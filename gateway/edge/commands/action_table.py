"""The actions that a command can name. To add one, write its module and give it a row here."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, Generic, TypeVar

from gateway.edge.commands.actions import (
    configure,
    grant,
    hold_open,
    inspect,
    lockdown,
    open_door,
    resume,
    revoke,
    set_keys,
    set_schedule,
    status,
)
from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.commands.report_requests import ReportRequests
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.doors.door import Door
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.doors.settings import Settings
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.signer import MessageSigner
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Tasks
from gateway.protocol.commands import Command
from gateway.protocol.tokens import Claims

C = TypeVar("C")


class Scope(Enum):
    """What a key must be permitted. It always needs the action's name in its `actions` too."""

    DOOR = auto()  # the command's door
    DOOR_OR_ALL = auto()  # the command's door, or without one every door
    GATEWAY = auto()  # every door


@dataclass(frozen=True)
class ActionRow(Generic[C]):
    read_claims: Callable[[Command], C]  # raises InvalidClaims
    scope: Scope
    handle: Callable[[CommandJob, C], Awaitable[Answer]]
    stored: bool = True  # False for an action that only reads
    echoed: str | None = None  # a claim that is compared and repeated in the result, as `sub` is
    acts_without_journal: bool = False  # even if the journal cannot say whether its id is new


def _no_claims(_command: Command) -> None:
    return None


def action_table(
    doors: Mapping[str, Door],
    locked_down: Lockdown,
    trusted: TrustedKeys,
    settings: Settings,
    entry: OfflineEntry,
    reports: ReportRequests,
    holdings: ReportRequests,
    state: Callable[[], Claims],
    signer: MessageSigner,
    storage: Storage,
    recorder: Recorder,
    tasks: Tasks,
) -> dict[str, ActionRow[Any]]:
    """Each row gives its handler the parts that it needs."""
    door, any_door, whole = Scope.DOOR, Scope.DOOR_OR_ALL, Scope.GATEWAY
    modes = doors, locked_down, tasks
    return {
        "open": ActionRow(open_door.read_claims, door, partial(open_door.handle, doors)),
        "status": ActionRow(
            _no_claims, any_door, partial(status.handle, state, trusted, signer), stored=False
        ),
        "hold_open": ActionRow(hold_open.read_claims, door, partial(hold_open.handle, doors)),
        "lockdown": ActionRow(
            lockdown.read_claims, any_door, partial(lockdown.handle, *modes), acts_without_journal=True
        ),
        "resume": ActionRow(
            resume.read_claims, any_door, partial(resume.handle, *modes), acts_without_journal=True
        ),
        "set_keys": ActionRow(
            set_keys.read_claims, whole, partial(set_keys.handle, trusted, storage, recorder)
        ),
        "grant": ActionRow(grant.read_claims, door, partial(grant.handle, entry), echoed="credential"),
        "revoke": ActionRow(revoke.read_claims, any_door, partial(revoke.handle, entry), echoed="credential"),
        "set_schedule": ActionRow(
            set_schedule.read_claims, door, partial(set_schedule.handle, entry), echoed="schedule_version"
        ),
        "inspect": ActionRow(
            inspect.read_claims, whole, partial(inspect.handle, reports, holdings), stored=False
        ),
        "configure": ActionRow(
            configure.read_claims, whole, partial(configure.handle, settings), echoed="config_version"
        ),
    }
