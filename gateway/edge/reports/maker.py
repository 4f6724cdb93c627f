"""The reports of `inspect`, a page at a time. This runs in the process that makes reports."""

import asyncio
import secrets
import time
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from gateway.edge.commands.report_requests import Page
from gateway.edge.config.model import Config
from gateway.edge.config.remote import REMOTE_KEYS, door_values, judge
from gateway.edge.doctor.doctor import Doctor
from gateway.edge.doctor.findings import healthy
from gateway.edge.doctor.time_text import local_time
from gateway.edge.doors.rules import rules_for
from gateway.edge.journal.credential_report import credential_page, position
from gateway.edge.journal.query import Filter, JournalReader
from gateway.edge.journal.state_files import StoredSettings
from gateway.edge.reports import history, support
from gateway.edge.reports.pages import BadQuery, fill
from gateway.edge.reports.queries import (
    CredentialsQuery,
    DoctorQuery,
    HistoryQuery,
    ListQuery,
    MessagesQuery,
    TraceQuery,
)
from gateway.edge.reports.redaction import Redactor
from gateway.edge.reports.timeline import timeline_of
from gateway.protocol.names import Report

_KEPT_RUNS = 4
_CREDENTIALS_AT_ONCE = 500


class ServiceState(NamedTuple):
    """What only the running service knows."""

    stored: StoredSettings
    ignored: list[str]
    config_hash: str
    log: list[tuple[int, float, str]]  # each line with its number and its time


class _DoctorRun(NamedTuple):
    ok: bool
    findings: list[dict[str, Any]]
    state: Any


class ReportMaker:
    """`config_text` is the configuration file as the service read it."""

    def __init__(self, config_file: Path, config_text: str) -> None:
        self._config_file = config_file
        self._config = Config.model_validate(
            tomllib.loads(config_text), context={"folder": config_file.parent}
        )
        self._redactor = Redactor(config_file, config_text)
        self._reader = JournalReader(self._config.gateway.state_dir)
        self._runs: dict[str, _DoctorRun] = {}

    def page(self, report: Report, query: dict[str, Any], state: ServiceState) -> Page:
        """Raises BadQuery, or another UserError if the journal cannot be read."""
        match report:
            case Report.DOCTOR:
                return self._doctor(DoctorQuery.read(query))
            case Report.HISTORY:
                return self._history(HistoryQuery.read(query))
            case Report.TRACE:
                asked = TraceQuery.read(query)
                timeline = timeline_of(self._reader, asked.command_id, asked.around)
                return timeline | {"utc_offset_s": _utc_offset_s(), "next": None}
            case Report.MESSAGES:
                return self._messages(MessagesQuery.read(query))
            case Report.CREDENTIALS:
                return self._credentials(CredentialsQuery.read(query))
            case Report.CONFIG:
                return self._settings(ListQuery.read(query), state)
            case Report.LOG:
                return self._log(ListQuery.read(query), state)
        raise BadQuery(f"only the running service has the report {report}")

    def _doctor(self, query: DoctorQuery) -> Page:
        name = query.run or self._run_doctor()
        if (run := self._runs.get(name)) is None:
            raise BadQuery("query.run: that run of doctor is no longer kept; ask again without a query")
        findings, more = fill(run.findings[query.after :])
        page: Page = {"ok": run.ok, "findings": findings, "utc_offset_s": _utc_offset_s(), "next": None}
        if more or (query.details and findings):
            page["next"] = query.following(run=name, after=query.after + len(findings))
        elif query.details:
            page |= {"state": support.within_a_page(run.state), "system": support.system()}
        return page

    def _run_doctor(self) -> str:
        # Doctor reads the file as it is now, which may hold other secrets than at the start.
        redactor, doctor = Redactor(self._config_file), Doctor(self._config_file, remote=True)
        findings = asyncio.run(support.findings_without_secrets(doctor, redactor))
        documents = self._redactor.scrub([asdict(each) for each in findings])
        state = self._redactor.scrub(redactor.scrub(doctor.snapshot))
        name = secrets.token_hex(8)
        self._runs[name] = _DoctorRun(healthy(findings), documents, state)
        if len(self._runs) > _KEPT_RUNS:
            del self._runs[next(iter(self._runs))]
        return name

    def _history(self, query: HistoryQuery) -> Page:
        page: Page = {"items": [], "utc_offset_s": _utc_offset_s(), "next": None}
        if not self._reader.exists():
            return page
        epoch, last_seq = self._reader.position()
        if query.epoch not in (None, epoch):
            raise BadQuery("query.epoch: the journal was replaced; ask again from the first page")
        # What is stored meanwhile is left out, so that a listing has an end.
        last_seq = last_seq if query.last_seq is None else query.last_seq
        entries = (history.entry(each.claims()) for each in query.records(self._reader, last_seq))
        page["items"], more = fill(entries)
        if more:
            after_seq = page["items"][-1]["seq"]
            page["next"] = query.following(limit=None, epoch=epoch, after_seq=after_seq, last_seq=last_seq)
        return page

    def _messages(self, query: MessagesQuery) -> Page:
        if not self._reader.exists():
            return {"epoch": None, "messages": [], "next": None}
        epoch, _ = self._reader.position()
        # The numbers of another journal say nothing about this one.
        after_seq = query.after_seq if query.epoch in (None, epoch) else 0
        records, more = fill(self._reader.records(Filter(first_seq=after_seq + 1)))
        following = {"epoch": epoch, "after_seq": records[-1].seq} if more else None
        return {"epoch": epoch, "messages": [each.token for each in records], "next": following}

    def _credentials(self, query: CredentialsQuery) -> Page:
        found, after = credential_page(self._config.gateway.state_dir, query.after, _CREDENTIALS_AT_ONCE)
        items, more = fill(found)
        return {"items": items, "next": {"after": position(items[-1])} if more or after else None}

    def _settings(self, query: ListQuery, state: ServiceState) -> Page:
        in_force, _ = judge(self._config, door_values(state.stored.settings))
        in_file, doors = self._redactor.settings, []
        for name, door in list(in_force.items())[query.after :]:
            rules = rules_for(door, latch=False)
            values = {key: getattr(door, key) for key in ("board", "relay", *REMOTE_KEYS)}
            values.update(
                max_pulse_s=door.longest_pulse_s, relock_s=rules.relock_s, forced_alarm=rules.forced_alarm
            )
            doors.append((name, {**in_file.get("doors", {}).get(name, {}), **values}))
        doors, more = fill(doors, support.HALF_A_PAGE)
        ignored, _ = fill(state.ignored, support.HALF_A_PAGE // 4)
        return {
            "config_version": state.stored.version,
            "config_hash": state.config_hash,
            "remote_settings": state.stored.settings,
            "ignored": ignored,
            "settings": {**({} if query.after else in_file), "doors": dict(doors)},
            "next": {"after": query.after + len(doors)} if more else None,
        }

    def _log(self, query: ListQuery, state: ServiceState) -> Page:
        lines, more = fill(
            (number, f"{local_time(at):%Y-%m-%dT%H:%M:%S%z} {support.without_secrets(line, self._redactor)}")
            for number, at, line in state.log
            if number > query.after
        )
        return {"lines": [line for _, line in lines], "next": {"after": lines[-1][0]} if more else None}


def _utc_offset_s() -> int:
    return time.localtime().tm_gmtoff
