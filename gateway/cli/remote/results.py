"""Printing what became of a remote command on one store or many, and exiting with its code."""

import dataclasses
import json
import sys
import textwrap
from collections.abc import Mapping, Sequence
from shutil import get_terminal_size
from typing import Any, NoReturn

import typer

from gateway.cli.options import EXIT_CODES
from gateway.cli.remote.connection import CommandConnection, SendingConnection
from gateway.cli.remote.stores import NOT_SENT, OFFLINE, NotDone, run_on_stores
from gateway.cli.remote.text import describe_report, describe_result, summarise_result
from gateway.client import Client, Outcome, Result
from gateway.common.text import printable, wrap
from gateway.protocol.names import RELEASING_ACTIONS, Reason

EXITS = "Exits with 0 for confirmed, 3 for failed and 4 for unknown. With many stores, 0 means all confirmed."
_RUN_AGAIN = "When the cause is gone, the same command finishes them."
_OPENS_AGAIN = (
    "The same command would release every lock again. To finish, name with --enrolment only the stores "
    "that failed or were not sent it. A store whose outcome is unknown may have opened."
)


def send(connection: CommandConnection, action: str, door: str | None, **arguments: Any) -> NoReturn:
    """Calls the `Client` method that is named after the action, for each store, and reports."""

    def call(client: Client, gateway: str) -> Result:
        result: Result = getattr(client, action)(gateway, door, **connection.identity, **arguments)
        return result

    report(connection, run_on_stores(connection, call), action, door)


def already(answer: Result, action: str, detail: str, **fields: Any) -> Result:
    """For a store that is sent nothing, because `answer`, its status or a report, shows that it is done."""
    return dataclasses.replace(
        answer, action=action, detail=detail, expires_at=None, status=None, report=None, **fields
    )


def not_asked(answer: Result, needed: str) -> NotDone:
    """For a store that is sent nothing, because it did not give what the command is built from."""
    detail = f"{needed} is needed first: {answer.detail or answer.reason}"
    return NotDone(NOT_SENT, detail, mistake=answer.reason in (Reason.NOT_PERMITTED, Reason.INVALID_COMMAND))


def report(
    connection: SendingConnection,
    answers: Mapping[str, Result | NotDone],
    action: str,
    door: str | None = None,
) -> NoReturn:
    results = [_as_result(gateway, answer, action, door) for gateway, answer in answers.items()]
    if connection.as_json:
        documents = [
            {name: value for name, value in vars(each).items() if name != "claims"} for each in results
        ]
        typer.echo(json.dumps(documents if connection.many else documents[0]))
    else:
        advice = _OPENS_AGAIN if action in RELEASING_ACTIONS else _RUN_AGAIN
        lines = _table(results, advice) if connection.many else describe_result(results[0])
        # On a terminal only, so that a script still finds each part on one line.
        narrow = sys.stdout.isatty() and not connection.many and results[0].report is None
        typer.echo("\n".join(wrap(line, rest="    ") if narrow else printable(line) for line in lines))
    raise typer.Exit(max(EXIT_CODES[each.outcome] for each in results))


def _as_result(gateway: str, answer: Result | NotDone, action: str, door: str | None) -> Result:
    if isinstance(answer, Result):
        return answer
    # Never `failed`: an earlier run may have done the work.
    return Result(
        outcome=Outcome.UNKNOWN,
        reason=answer.reason,
        detail=answer.detail,
        command_id="",
        expires_at=None,
        gateway=gateway,
        action=action,
        door=door,
    )


def _table(results: Sequence[Result], advice: str) -> list[str]:
    """Stores that are left come last, where the reader's eye is."""
    rows = [("STORE", "OUTCOME", "DETAIL")]
    for each in sorted(results, key=lambda each: EXIT_CODES[each.outcome]):
        if each.reason in (OFFLINE, NOT_SENT):
            rows.append((each.gateway, "not sent", each.detail or ""))
        else:
            rows.append((each.gateway, each.outcome.value, summarise_result(each)))
    width = max(len(gateway) for gateway, _, _ in rows)
    lines = [
        line for each in results if each.report for line in (f"{each.gateway}:", *describe_report(each), "")
    ]
    lines += [f"{gateway:{width}}  {word:9}  {detail}" for gateway, word, detail in rows]
    left = sum(each.outcome != Outcome.CONFIRMED for each in results)
    summary = f"{len(results) - left} of {len(results)} confirmed." + (
        f" {left} left. {advice}" if left else ""
    )
    return [*lines, "", *textwrap.wrap(summary, get_terminal_size().columns)]
