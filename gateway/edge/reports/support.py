"""What leaves the store in a report or a bundle, besides the journal's records and the settings."""

import contextlib
import dataclasses
import importlib.metadata
import platform
import re
import time
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from gateway import __version__
from gateway.edge.doctor.doctor import CONFIG, Doctor
from gateway.edge.doctor.findings import Finding
from gateway.edge.doctor.time_text import date
from gateway.edge.reports.pages import PAGE_BYTES
from gateway.edge.reports.redaction import KNOWN_KEYS, REMOVED, Redactor

HALF_A_PAGE = PAGE_BYTES // 2


async def findings_without_secrets(doctor: Doctor, redactor: Redactor) -> list[Finding]:
    findings = [_without_quotes(finding) async for finding in doctor.findings()]
    return [
        dataclasses.replace(each, cause=redactor.scrub(each.cause), fix=redactor.scrub(each.fix))
        for each in findings
    ]


def without_secrets(log: str, redactor: Redactor) -> str:
    """A `sub` is any text, so the rest of its line goes with it."""
    return str(redactor.scrub(re.sub(r" sub=.*", f" sub={REMOVED}", log)))


def within_a_page(state: Any) -> Any:
    return state if len(to_json(state)) <= HALF_A_PAGE else "left out: too large for a report"


def system() -> dict[str, Any]:
    facts: dict[str, Any] = {
        "format": 1,
        "door-gateway": __version__,
        "made_at": date(time.time()) + time.strftime(" %z"),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted((each.name, each.version) for each in importlib.metadata.distributions())),
        "serial_ports": sorted(map(str, Path("/dev/serial").glob("*/*"))),
    }
    for name, file in {"model": "/proc/device-tree/model", "uptime": "/proc/uptime"}.items():
        with contextlib.suppress(OSError):
            facts[name] = Path(file).read_text(errors="replace").strip("\0\n")
    return facts


def _without_quotes(finding: Finding) -> Finding:
    """A complaint about the configuration may quote it, so only its place is kept."""
    if finding.code != "config":
        return finding
    parts = finding.cause.partition(": ")[0].split(".")
    place = (
        ".".join(part if part in KNOWN_KEYS else "*" for part in parts)
        if parts[0] in KNOWN_KEYS
        else "the file"
    )
    return CONFIG.fault(
        "config", f"a mistake at {place}", "`door-gateway check` on the gateway has the details"
    )
