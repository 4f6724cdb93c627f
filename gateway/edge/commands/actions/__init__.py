"""The actions that a command can name. To add one, write its module and give it a row here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Generic, TypeVar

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
from gateway.protocol.commands import Command

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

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
    handle: Callable[["Gateway", CommandJob, C], Awaitable[Answer]]
    stored: bool = True  # False for an action that only reads
    echoed: str | None = None  # a claim that is compared and repeated in the result, as `sub` is
    makes_safer: bool = False  # it acts even if the journal cannot say whether its id is new


def _no_claims(_command: Command) -> None:
    return None


ACTIONS: dict[str, ActionRow[Any]] = {
    "open": ActionRow(open_door.read_claims, Scope.DOOR, open_door.handle),
    "status": ActionRow(_no_claims, Scope.DOOR_OR_ALL, status.handle, stored=False),
    "hold_open": ActionRow(hold_open.read_claims, Scope.DOOR, hold_open.handle),
    "lockdown": ActionRow(_no_claims, Scope.DOOR_OR_ALL, lockdown.handle, makes_safer=True),
    "resume": ActionRow(_no_claims, Scope.DOOR_OR_ALL, resume.handle, makes_safer=True),
    "set_keys": ActionRow(set_keys.read_claims, Scope.GATEWAY, set_keys.handle),
    "grant": ActionRow(grant.read_claims, Scope.DOOR, grant.handle, echoed="credential"),
    "revoke": ActionRow(revoke.read_claims, Scope.DOOR_OR_ALL, revoke.handle, echoed="credential"),
    "set_schedule": ActionRow(
        set_schedule.read_claims, Scope.DOOR, set_schedule.handle, echoed="schedule_version"
    ),
    "inspect": ActionRow(inspect.read_claims, Scope.GATEWAY, inspect.handle, stored=False),
    "configure": ActionRow(configure.read_claims, Scope.GATEWAY, configure.handle, echoed="config_version"),
}
