"""Reading stores' reports, and changing their settings, remotely."""

import copy
import dataclasses
import fnmatch
import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import typer

from gateway.cli.remote.connection import CommandConnection, SigningConnection, with_connection
from gateway.cli.remote.results import EXITS, already, not_asked, report
from gateway.cli.remote.stores import NotDone, run_on_stores
from gateway.client import Client, Result
from gateway.common.files import RepeatedKey, unique_keys
from gateway.protocol.names import Action, Report

app = typer.Typer()

Settings = dict[str, dict[str, dict[str, Any]]]
# The query's keys that take text even where it looks like a number.
_TEXT_KEYS = ("command_id", "credential", "door", "epoch", "sub")
_REMOVE = object()


@app.command("inspect", epilog=EXITS)
@with_connection
def inspect(
    connection: SigningConnection,
    name: Annotated[Report, typer.Argument(metavar="REPORT", help=f"One of: {', '.join(Report)}.")],
    query: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The query, such as door=front.")
    ] = None,
) -> None:
    """Print a store's report as JSON, with all its pages joined."""
    asked = {key: text if key in _TEXT_KEYS else _value(text) for key, text in map(_pair, query or ())}

    def call(client: Client, gateway: str) -> Result:
        whole: dict[str, Any] = {}
        for page in client.inspect_pages(gateway, name, asked):
            if page.report is None:
                return dataclasses.replace(page, report=whole or None)
            _join(whole, page.report)
        return dataclasses.replace(page, report=whole)

    report(connection, run_on_stores(connection, call), Action.INSPECT)


@app.command("configure", epilog=EXITS)
@with_connection
def configure(
    connection: CommandConnection,
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DOOR.KEY=VALUE]...", help="Such as front.pulse_s=5, or 'locker-*.relock_s=3'."
        ),
    ] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="DOOR.KEY", help="Go back to the value in the store's file.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop all other remote settings.")] = False,
    config_version: Annotated[
        int | None, typer.Option(min=1, help="By default, one above the store's present version.")
    ] = None,
) -> None:
    """Change doors' settings. Other remote settings stay. A store that has these is sent nothing."""
    edits = [(*_place(name), _REMOVE) for name in unset or ()]
    edits += [(*_place(name), _value(text)) for name, text in map(_pair, changes or ())]
    if not edits and not replace:
        raise typer.BadParameter("give a change such as front.pulse_s=5; `inspect config` shows the settings")
    if connection.command_id and config_version is None:
        raise typer.BadParameter("needs the --config-version that it was first sent with", param_hint="--id")

    def call(client: Client, gateway: str) -> Result | NotDone:
        doors = connection.enrolments[gateway].doors
        if replace and config_version is not None:
            settings, version = _edited({}, edits, doors), config_version
        else:
            answer = next(client.inspect_pages(gateway, Report.CONFIG))
            if answer.report is None:
                return not_asked(answer, "its config report")
            present, version = answer.report["remote_settings"], answer.report["config_version"]
            settings = _edited({} if replace else present, edits, doors)
            # A stored setting that the file does not allow is ignored. Sending it again gives the reason.
            same = settings == _edited(present, [], doors) and not answer.report.get("ignored")
            if same and connection.command_id is None and config_version in (None, version):
                return already(answer, Action.CONFIGURE, "it has these already", config_version=version)
            # If somebody else changes the store meanwhile, this version is stale and their change stays.
            version = config_version or version + 1
        return client.configure(gateway, settings, config_version=version, **connection.identity)

    report(connection, run_on_stores(connection, call), Action.CONFIGURE)


def _edited(present: Settings, edits: Iterable[tuple[str, str, Any]], known: Iterable[str]) -> Settings:
    doors = copy.deepcopy(present.get("doors", {}))
    for pattern, key, value in edits:
        if value is _REMOVE:
            _check_removal(pattern, key, doors, known)
            for door in fnmatch.filter(doors, pattern):
                doors[door] = {name: old for name, old in doors[door].items() if key not in (name, "*")}
            continue
        matching = fnmatch.filter(known, pattern) if "*" in pattern else [pattern]
        if not matching:
            raise ValueError(f"no door in the enrolment record matches {pattern}")
        for door in matching:
            doors.setdefault(door, {})[key] = value
    return {"doors": {door: values for door, values in doors.items() if values}}


def _check_removal(pattern: str, key: str, doors: Mapping[str, Iterable[str]], known: Iterable[str]) -> None:
    """No store sees a removal, so a misspelt one would pass for done."""
    from gateway.edge.config.remote import REMOTE_KEYS

    if not fnmatch.filter([*known, *doors], pattern):
        raise ValueError(f"no door in the enrolment record matches {pattern}")
    if key not in ("*", *REMOTE_KEYS) and not any(key in keys for keys in doors.values()):
        raise ValueError(f"{key} is no remote setting; use one of: {', '.join(REMOTE_KEYS)}")


def _join(whole: dict[str, Any], page: Mapping[str, Any], continued: bool = True) -> None:
    """A later page adds items to a report's own lists, and keys to its objects."""
    for key, value in page.items():
        if isinstance(value, list) and isinstance(whole.get(key), list) and continued and key != "ignored":
            whole[key] += value
        elif isinstance(value, dict) and isinstance(whole.get(key), dict) and key != "next":
            _join(whole[key], value, continued=False)
        else:
            whole[key] = value


def _pair(word: str) -> tuple[str, str]:
    key, equals, text = word.partition("=")
    if not equals or not key.strip():
        raise typer.BadParameter(f"{word!r} must have the form KEY=VALUE")
    return key.strip(), text.strip()


def _place(name: str) -> tuple[str, str]:
    door, _, key = name.rpartition(".")
    if not door or not key:
        raise typer.BadParameter(f"{name!r} must name a door and a key, such as front.pulse_s")
    # As in the configuration file, where the table is [doors.front].
    return door.removeprefix("doors."), key


def _value(text: str) -> Any:
    """A number, true, false or a list, as in JSON. Anything else is text."""
    try:
        return json.loads(text, parse_constant=str, object_pairs_hook=unique_keys)
    except RepeatedKey as error:
        raise typer.BadParameter(str(error)) from None
    except (ValueError, RecursionError):
        return text
