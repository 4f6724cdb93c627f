"""doctor: the journal, read as it lies."""

import contextlib
import time
from collections.abc import Iterator

from gateway.edge.config.model import Config
from gateway.edge.core.journal_span import LOSS_WINDOW_S
from gateway.edge.doctor.findings import RESTART, About, Finding
from gateway.edge.doctor.time_text import zoned_date
from gateway.edge.journal.database import JOURNAL_FILE, JournalTooNew
from gateway.edge.journal.query import Damaged, JournalReader, Summary
from gateway.edge.journal.state_files import EPOCH_FILE
from gateway.errors import UserError

BACKLOG_RECORDS = 1000
BACKLOG_S = 60
QUICK_BYTES = 16 << 20
_CLOCK_SLACK_S = 60
_JOURNAL = About("journal")
_AFTER_A_LOSS = f"the service begins a new journal, and opens nothing for its first {LOSS_WINDOW_S} s"


def check_journal(config: Config, *, running: bool, quick: bool = False) -> Iterator[Finding]:
    """`quick` does not read all of a large journal, which would keep the disk from the service."""
    state_dir = config.gateway.state_dir
    reader, marker = JournalReader(state_dir), None
    with contextlib.suppress(OSError):
        marker = EPOCH_FILE.read(state_dir)
    try:
        if not reader.exists():
            if marker is None:
                yield _JOURNAL.ok("none yet; the first start makes it")
            else:
                cause = f"lost: {reader.path} is missing or empty, and this folder held one"
                yield _JOURNAL.fault(
                    "journal_lost", cause, f"restore no old copy. {RESTART}: {_AFTER_A_LOSS}"
                )
            return
        if verified := not quick or reader.path.stat().st_size <= QUICK_BYTES:
            reader.verify()
        summary, alarms = reader.summary(), reader.alarms()
    except JournalTooNew as error:
        cause, _, fix = str(error).rpartition("; ")
        yield _JOURNAL.fault("journal_newer", cause, fix)
        return
    except Damaged as error:
        fix = f"stop the service, move {JOURNAL_FILE}* out of state_dir and start it: {_AFTER_A_LOSS}"
        yield _JOURNAL.fault("journal_corrupt", f"corrupt. {error}", f"{fix}. Suspect the SD card")
        return
    except UserError as error:
        cause, _, fix = str(error).rpartition("; ")
        yield _JOURNAL.fault("journal_unreadable", cause, fix)
        return

    if summary.lost or marker not in (None, summary.epoch):
        fix = f"{'wait' if running else 'start the service'}: this ends {LOSS_WINDOW_S} s after a start"
        yield _JOURNAL.fault("journal_lost", "lost or replaced, so nothing opens for now", fix)
    else:
        state = "sound" if verified else "readable (only doctor on site checks all of so large a one)"
        yield _JOURNAL.ok(f"{state}, at record {summary.last_seq or 0:,}")
    yield from _dates(summary)
    if config.mqtt:
        yield from _outbox(summary, running)
    for kept in sorted(state_dir.glob("damaged-*.sqlite")):
        yield _JOURNAL.note("journal_set_aside", f"an earlier one was damaged, and is kept as {kept.name}")
    if alarms and not running:
        raised = ", ".join(f"{name} {place}".strip() for name, place in alarms)
        yield _JOURNAL.note("last_alarms", f"raised when the service last ran: {raised}")


def _dates(summary: Summary) -> Iterator[Finding]:
    now = time.time()
    horizon = max(summary.began_at or 0, summary.pruned_before or 0)
    if (latest := max(horizon, summary.latest_date or 0)) <= now + _CLOCK_SLACK_S:
        return
    cause = f"dated in the future: {zoned_date(latest)}, while the clock says {zoned_date(now)}"
    fix = "correct the clock. If it is right now, it ran ahead earlier"
    if (summary.pruned_before or 0) > now:
        cause += f". Commands that expire before {zoned_date(horizon)} get journal_lost"
        fix += f": stop the service, move {JOURNAL_FILE}* out of state_dir and start it"
    elif horizon > now:
        fix += ": the service corrects the journal's date, at the latest with the next opening"
    else:
        fix += ", and the only harm is wrong times in history"
        yield _JOURNAL.warning("journal_in_future", cause, fix)
        return
    yield _JOURNAL.fault("journal_in_future", cause, fix)


def _outbox(summary: Summary, running: bool) -> Iterator[Finding]:
    outbox, count, since = About("outbox"), summary.undelivered, summary.undelivered_since
    if not count or since is None:
        return
    cause = f"{count:,} results and events have waited for the broker since {zoned_date(since)}"
    if count >= BACKLOG_RECORDS or (running and time.time() - since > BACKLOG_S):
        fix = "keep the service running, and mend any broker fault. They are then sent by themselves"
        yield outbox.fault("outbox_backlog", f"a backlog: {cause}", fix)
    elif not running:
        yield outbox.note("outbox_waiting", f"{cause}; they go out when the service runs")
