"""A support archive: findings, settings, history and log, with no key, password or `sub`."""

import io
import json
import re
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gateway.edge.config.model import load_config
from gateway.edge.doctor.doctor import Doctor
from gateway.edge.doctor.findings import Finding, as_document, read_findings, tally
from gateway.edge.journal.query import Filter, JournalReader
from gateway.edge.reports import history, support
from gateway.edge.reports.redaction import Redactor
from gateway.errors import UserError
from gateway.protocol.names import Report
from gateway.protocol.tokens import Claims

RECORDS = LOG_LINES = 2000
NO_HISTORY = "left out: see doctor.txt"
# The service's own lines and tracebacks. What else it prints may quote an earlier configuration.
_LOG_LINE = re.compile(r'\S+ \S+ \S+: (?:(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) | +File ")|\S+ \S+ systemd\[')


async def gather(path: Path) -> dict[str, str]:
    """The archive's files, by name."""
    redactor, doctor = Redactor(path), Doctor(path)
    findings = await support.findings_without_secrets(doctor, redactor)
    documents = {
        "config": redactor.settings,
        "state": doctor.snapshot,
        "history": _history(path),
        "system": support.system(),
    }
    return _files(findings, redactor.scrub(documents), support.without_secrets(_log(), redactor))


def gather_from_reports(
    ask: Callable[[Report, Mapping[str, Any]], Sequence[Mapping[str, Any]]],
) -> dict[str, str]:
    """The same files, from a store that is elsewhere. `ask` gives all pages of a report."""
    # The log comes first, because each page that is asked for adds a line to it.
    log = "".join(f"{line}\n" for page in ask(Report.LOG, {}) for line in page["lines"])
    doctor, config = ask(Report.DOCTOR, {"details": True}), ask(Report.CONFIG, {})
    findings = read_findings(doctor)
    records: list[Claims] | str = NO_HISTORY
    if not any(each.code in ("journal_corrupt", "journal_unreadable", "journal_newer") for each in findings):
        records = _entries(each for page in ask(Report.HISTORY, {"limit": RECORDS}) for each in page["items"])
    doors = {name: door for page in config for name, door in page["settings"]["doors"].items()}
    documents = {
        "config": {**config[0]["settings"], "doors": doors},
        "state": doctor[-1]["state"],
        "history": records,
        "system": doctor[-1]["system"],
    }
    return _files(findings, documents, log)


def pack(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            data = text.encode(errors="replace")
            member = tarfile.TarInfo(f"door-gateway-support/{name}")
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def _files(findings: list[Finding], documents: Mapping[str, Any], log: str) -> dict[str, str]:
    documents = {"doctor": as_document(findings), **documents}
    return {
        "doctor.txt": "\n".join([*(line for each in findings for line in each.lines()), tally(findings), ""]),
        **{f"{name}.json": json.dumps(document, indent=1) + "\n" for name, document in documents.items()},
        "service.log": log,
    }


def _history(path: Path) -> list[Claims] | str:
    try:
        reader = JournalReader(load_config(path).gateway.state_dir)
        stored = reader.records(Filter(), RECORDS) if reader.exists() else ()
        return _entries(history.entry(each.claims()) for each in stored)
    except UserError:
        return NO_HISTORY


def _entries(records: Iterable[Claims]) -> list[Claims]:
    return [{key: value for key, value in each.items() if key != "sub"} for each in records]


def _log() -> str:
    command = [
        "journalctl",
        "--unit=door-gateway",
        f"--lines={LOG_LINES}",
        "--output=short-iso",
        "--no-pager",
    ]
    try:
        text = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return "journalctl gave no log.\n"
    return "".join(line for line in text.splitlines(keepends=True) if _LOG_LINE.match(line))
