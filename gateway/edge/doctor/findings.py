"""What `doctor` reports."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from gateway.common.text import wrap

RESTART = "sudo systemctl restart door-gateway"
Level = Literal["ok", "note", "warning", "fault"]
_LABELS = {"ok": "ok    ", "note": "note  ", "warning": "WARN  ", "fault": "FAULT "}


@dataclass(frozen=True)
class Finding:
    level: Level
    code: str  # for programs
    subject: str
    cause: str
    fix: str | None = None

    def lines(self) -> Iterator[str]:
        yield wrap(f"{self.subject}: {self.cause}", _LABELS[self.level], " " * 6)
        if self.fix:
            yield wrap(f"Fix: {self.fix}", " " * 6, " " * 6)


@dataclass(frozen=True)
class About:
    """Makes the findings of one subject."""

    subject: str

    def ok(self, cause: str) -> Finding:
        return Finding("ok", "ok", self.subject, cause)

    def note(self, code: str, cause: str, fix: str | None = None) -> Finding:
        return Finding("note", code, self.subject, cause, fix)

    def warning(self, code: str, cause: str, fix: str) -> Finding:
        return Finding("warning", code, self.subject, cause, fix)

    def fault(self, code: str, cause: str, fix: str) -> Finding:
        return Finding("fault", code, self.subject, cause, fix)


def healthy(findings: Sequence[Finding]) -> bool:
    return all(finding.level != "fault" for finding in findings)


def tally(findings: Sequence[Finding]) -> str:
    counts = {level: sum(each.level == level for each in findings) for level in ("fault", "warning")}
    return ", ".join(f"{n or 'no'} {level}{'s' * (n != 1)}" for level, n in counts.items()).capitalize() + "."


def read_findings(pages: Iterable[Mapping[str, Any]]) -> list[Finding]:
    """From the pages of a report, which a later release may give more keys."""
    names = [field.name for field in fields(Finding)]
    return [Finding(*(each[name] for name in names)) for page in pages for each in page["findings"]]


def as_document(findings: Sequence[Finding]) -> dict[str, Any]:
    return {"ok": healthy(findings), "findings": [asdict(finding) for finding in findings]}
