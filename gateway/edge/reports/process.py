"""The process that makes reports for the service: a line of JSON in, a line of JSON out."""

import json
import os
import queue
import sys
import threading
from pathlib import Path
from typing import Any

from gateway.edge.journal.state_files import StoredSettings
from gateway.edge.reports.maker import ReportMaker, ServiceState
from gateway.edge.reports.pages import BadQuery
from gateway.errors import UserError
from gateway.protocol.names import Outcome, Reason, Report

_MAX_DETAIL = 500


def main() -> None:
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(requests,), daemon=True).start()
    maker = None
    while True:
        request = requests.get()
        maker = maker or ReportMaker(Path(request["config_file"]), request["config_text"])
        sys.stdout.write(json.dumps(answer(maker, request)) + "\n")
        sys.stdout.flush()


def answer(maker: ReportMaker, request: dict[str, Any]) -> dict[str, Any]:
    stored = StoredSettings(*request["stored"])
    state = ServiceState(stored, request["ignored"], request["config_hash"], request["log"])
    try:
        return {"page": maker.page(Report(request["report"]), request["query"], state)}
    except BadQuery as error:
        outcome, reason, detail = Outcome.FAILED, Reason.INVALID_COMMAND, str(error)
    except UserError as error:
        outcome, reason, detail = Outcome.UNKNOWN, Reason.JOURNAL_UNAVAILABLE, str(error)
    return {"outcome": outcome, "reason": reason, "detail": detail[:_MAX_DETAIL]}


def _read(requests: queue.SimpleQueue[Any]) -> None:
    for line in sys.stdin.buffer:
        requests.put(json.loads(line))
    # The service is gone. A doctor that went on would take the boards' ports from `relock`.
    os._exit(0)


if __name__ == "__main__":
    main()
