"""The service's end of the process that makes reports.

Reports need much code and can take long. In a process of their own they take none of the service's memory,
and share neither its interpreter lock nor its connection to the journal. It ends when nobody asks.
"""

import asyncio
import contextlib
import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import Any

from gateway.common.files import read_text
from gateway.common.logs import recent_lines
from gateway.edge.commands.report_requests import Page, ReportRequest
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.settings import Settings
from gateway.protocol.names import Outcome, Reason, Report

log = logging.getLogger(__name__)

IDLE_S = 30.0
LONGEST_S = 180.0
_FAILED = Verdict.failed(Reason.BUSY, "the report was not finished; ask again, or ask for less")


class ReportProcess:
    """Makes one page at a time. `module` is what the process runs."""

    def __init__(self, settings: Settings, config_file: Path, module: str) -> None:
        self._settings, self._module = settings, module
        self._config_file = config_file.absolute()
        self._config_text = read_text(config_file)  # The file may be edited while the service runs.
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._closed = False

    async def page(self, request: ReportRequest) -> Page | Verdict:
        async with self._turn:
            if self._closed:
                return _FAILED
            if self._idle:
                self._idle.cancel()
            too_long = self._loop.call_later(LONGEST_S, self._end_process)
            try:
                answer = await asyncio.to_thread(self._exchange, self._message(request))
            except (OSError, ValueError) as error:
                self._end_process()
                if not self._closed:
                    log.warning("the report %s was not finished: %s", request.report, error)
                return _FAILED
            finally:
                too_long.cancel()
            self._idle = self._loop.call_later(IDLE_S, self._end_process)
        if "page" in answer:
            return dict(answer["page"])
        return Verdict(Outcome(answer["outcome"]), reason=Reason(answer["reason"]), detail=answer["detail"])

    def close(self) -> None:
        self._closed = True
        self._end_process()

    def _message(self, request: ReportRequest) -> dict[str, Any]:
        return {
            **request._asdict(),
            "config_file": str(self._config_file),
            "config_text": self._config_text,
            "config_hash": self._settings.hash,
            "stored": self._settings.stored,
            "ignored": self._settings.ignored,
            "log": recent_lines() if request.report is Report.LOG else [],
        }

    def _exchange(self, message: dict[str, Any]) -> Any:
        """It blocks."""
        process = self._process
        if process is None or process.poll() is not None:
            # -P: never import from the working folder. A session of its own keeps Ctrl-C away from it.
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        if self._closed:
            process.kill()
        assert process.stdin
        assert process.stdout
        process.stdin.write(json.dumps(message).encode() + b"\n")
        process.stdin.flush()
        if not (line := process.stdout.readline()):
            raise OSError("its process ended")
        return json.loads(line)

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            self._loop.run_in_executor(None, _collect, process)


def _collect(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        pass  # Leaving the block closes the pipes, and waits for the end.
