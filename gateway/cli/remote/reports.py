"""Running `doctor`, `history`, `trace` or `bundle` remotely: the options, the pages, and many stores."""

import inspect
import json
import time
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

from gateway.cli.options import EXIT_CODES, INSTALLED_CONFIG
from gateway.cli.remote.connection import SigningConnection, shown_as
from gateway.cli.remote.stores import NOT_SENT, NotDone, run_on_stores
from gateway.client import Client, Outcome, Result
from gateway.common.text import printable, wrap
from gateway.protocol.names import Report

Page = Mapping[str, Any]
Ask = Callable[[Report, Mapping[str, Any]], list[Page]]  # all pages of one store's report

REMOTELY = (
    "With --url, --key and --enrolment it asks a store remotely. It then exits with 3 if the store "
    "refuses, and with 4 if it does not answer."
)
_NEEDED = ("url", "key", "enrolment")


class _NoReport(Exception):
    """Carries the cause and the exit code."""


class Shown(NamedTuple):
    """What a command prints for one store."""

    text: str
    document: Any  # for --json
    summary: str  # for the table of many stores
    exit_code: int = 0
    error: str | None = None  # why the store gave no report


def on_site_or_remotely(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of a connection. The command's first parameter gets one, or None on site."""
    _, *own = inspect.signature(command).parameters.values()
    shared = dict(inspect.signature(SigningConnection).parameters)
    for name in _NEEDED:
        kind, option = typing.get_args(shared[name].annotation)
        shared[name] = shared[name].replace(annotation=Annotated[kind | None, option], default=None)
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    own_names = [each.name for each in own]

    def call(context: typer.Context, **values: Any) -> None:
        remote = SigningConnection(**{name: values[name] for name in shared}) if _is_remote(context) else None
        command(remote, **{name: values[name] for name in own_names})

    others = (each for name, each in shared.items() if name not in own_names)
    return shown_as(call, command, [*own, *others, context])


def _is_remote(context: typer.Context) -> bool:
    """A variable that was exported for other commands must not turn a gateway's own doctor elsewhere."""
    sources = {name: getattr(context.get_parameter_source(name), "name", "") for name in (*_NEEDED, "config")}
    if typed := [name for name in _NEEDED if sources[name] == "COMMANDLINE"]:
        if sources["config"] == "COMMANDLINE":
            raise typer.BadParameter(f"--config is for use on site, and --{typed[0]} remotely; give one")
    elif not context.params["url"] or sources["config"] != "DEFAULT" or INSTALLED_CONFIG.parent.exists():
        return False
    if missing := [f"--{name}" for name in _NEEDED if not context.params[name]]:
        raise typer.BadParameter(f"to ask a store remotely, it also needs {' and '.join(missing)}")
    return True


def ask_stores(remote: SigningConnection, work: Callable[[Ask, str], Shown]) -> dict[str, Shown]:
    """Calls `work(ask, gateway)` for each store, side by side."""

    def attempt(client: Client, gateway: str) -> Shown:
        def ask(report: Report, query: Mapping[str, Any]) -> list[Page]:
            return [_page(result) for result in client.inspect_pages(gateway, report, query)]

        try:
            return work(ask, gateway)
        except _NoReport as error:
            return _missing(*error.args)

    return {
        gateway: _not_done(answer) if isinstance(answer, NotDone) else answer
        for gateway, answer in run_on_stores(remote, attempt, abort=True).items()
    }


def _not_done(answer: NotDone) -> Shown:
    return _missing(answer.detail, 1 if answer.reason == NOT_SENT else EXIT_CODES[Outcome.UNKNOWN])


def _missing(why: str, exit_code: int) -> Shown:
    return Shown("", None, "NO REPORT", exit_code, why)


def _page(result: Result) -> Page:
    if result.report is None:
        raise _NoReport(": ".join(filter(None, [result.reason, result.detail])), EXIT_CODES[result.outcome])
    return result.report


def note_time_zone(gateway: str, page: Page, whose: str) -> None:
    """Says in whose time zone the printed times are, if the store is in another than this computer."""
    if hours := (page["utc_offset_s"] - time.localtime().tm_gmtoff) / 3600:
        side = "ahead of" if hours > 0 else "behind"
        note = f"{gateway} is {abs(hours):g} h {side} this computer. Times are in {whose} time zone."
        typer.echo(wrap(note, rest=""), err=True)


def show(shown: Shown, as_json: bool) -> NoReturn:
    typer.echo(json.dumps(shown.document) if as_json else shown.text)
    raise typer.Exit(shown.exit_code)


def show_stores(remote: SigningConnection, answers: Mapping[str, Shown]) -> NoReturn:
    """One store's output is the same as on site. Many get a heading each, and a table at the end."""
    if not remote.many:
        (answer,) = answers.values()
        if answer.error is None:
            show(answer, remote.as_json)
    elif remote.as_json:
        stores = [
            {"gateway": name, "error": each.error, "report": each.document} for name, each in answers.items()
        ]
        typer.echo(json.dumps(stores))
    else:
        for gateway, each in answers.items():
            if each.text:
                typer.echo(f"== {gateway} ==\n{each.text}\n")
        width = max(map(len, answers))
        for gateway, each in sorted(answers.items(), key=lambda item: item[1].exit_code):
            typer.echo(printable(f"{gateway:{width}}  {each.summary}"))
    leave(answers)


def leave(answers: Mapping[str, Shown]) -> NoReturn:
    """Names the stores that gave no report, and exits with the worst code."""
    for gateway, each in answers.items():
        if each.error is not None:
            typer.echo(wrap(f"{gateway} gave no report: {each.error}"), err=True)
    raise typer.Exit(max(each.exit_code for each in answers.values()))
