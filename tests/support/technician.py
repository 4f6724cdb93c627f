"""Running the technician's commands in this process, which spares each test an interpreter's start."""

import asyncio
import contextlib
import io
import sys
from types import SimpleNamespace
from unittest import mock

from gateway.cli import main
from gateway.edge.core.messages import Event, Result, Stamp
from gateway.edge.core.verdict import Verdict
from gateway.edge.doctor.doctor import Doctor
from gateway.edge.journal.journal import Entry, Journal
from gateway.protocol import tokens
from gateway.protocol.names import Alarm, EventName, Outcome

NOBODY = 65534


def examine(store):
    store.write_config()

    async def collect():
        return [finding async for finding in Doctor(store.config).findings()]

    return asyncio.run(collect())


def found(store, level="fault"):
    """The findings of one level, as text, by code."""
    findings = [each for each in examine(store) if each.level == level]
    assert all(each.fix for each in findings if level in ("fault", "warning"))
    return {each.code: f"{each.subject}: {each.cause}. {each.fix}" for each in findings}


def run(store, *words):
    out, err = io.StringIO(), io.StringIO()
    argv = ["door-gateway", *map(str, words), "--config", str(store.config)]
    with (
        mock.patch.object(sys, "argv", argv),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ending:
            return SimpleNamespace(code=ending.code or 0, out=out.getvalue(), err=err.getvalue())


def fill_journal(store, *records, outbox=False):
    """Each record is the claims of a result or an event."""
    store.state_dir.mkdir(exist_ok=True)
    journal = Journal(
        store.state_dir, lambda kind, claims: tokens.sign(kind, claims, store.gateway_key), outbox=outbox
    )
    with contextlib.closing(journal):
        journal.door_state()
        for claims in records:
            if isinstance(claims, list):
                journal.append([_event(each) for each in claims])
            elif "event" in claims:
                journal.append([_event(claims)])
            else:
                subject = {name: claims.get(name) for name in ("command_id", "action", "door", "sub")}
                entry = Entry(
                    *subject.values(), "cloud-1", "mqtt", claims.get("exp", claims["iat"] + 9), claims["iat"]
                )
                verdict = Verdict(Outcome(claims["outcome"]))
                journal.finish(entry, Result(stamp=_stamp(claims), verdict=verdict, more=claims, **subject))


def _stamp(claims):
    return Stamp(claims.get("iss"), claims["iat"], claims.get("clock_trusted") is not False)


def _event(claims):
    name = claims["event"]
    fields = {field: claims.get(field) for field in ("door", "board", "command_id", "active")}
    event = Alarm(name) if name in list(Alarm) else EventName(name)
    return Event(stamp=_stamp(claims), event=event, more=claims, **fields)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
