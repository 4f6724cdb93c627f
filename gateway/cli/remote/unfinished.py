"""Running `open` or `hold-open` on many stores again, without opening any door a second time.

A gateway cannot tell a repeated run from a new one, so this computer keeps a record until all are done.
It is a file of JSON lines: the time until which it counts, then results. A store's last line counts.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TextIO

import typer

from gateway.cli.remote.connection import CommandConnection
from gateway.cli.remote.results import report
from gateway.cli.remote.stores import NotDone, run_on_stores
from gateway.cli.remote.text import local_time
from gateway.client import Client, Outcome, Result
from gateway.client.exchange import NO_ANSWER
from gateway.client.request import Request, identify
from gateway.errors import UserError
from gateway.protocol.names import MIN_PULSE_S, Action

# After this long, the same words mean a new opening. For a hold, its duration takes this place.
FINISH_WITHIN_S = 15 * 60


def release_on_stores(
    connection: CommandConnection, action: Action, door: str, duration_s: float | None, *, anew: bool
) -> NoReturn:
    words = [
        action,
        door,
        duration_s,
        connection.sub,
        connection.url,
        connection.prefix,
        *connection.enrolments,
    ]
    name = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]
    path = Path(typer.get_app_dir("door-gateway")) / "unfinished" / f"{action}-{name}.jsonl"
    hold_s = duration_s if action == Action.HOLD_OPEN else None

    def work(client: Client, gateway: str) -> Result:
        if (earlier := record.results.get(gateway)) and earlier.outcome == Outcome.UNKNOWN:
            earlier = record.keep(_settle(client, earlier))
        # Only `failed` proves that the lock was not released.
        if earlier and earlier.outcome != Outcome.FAILED:
            return _from_earlier_run(earlier)
        command_id, expires_at = identify(None, connection.exp, time.time(), connection.lifetime)
        # A hold that starts in a later run ends with the others.
        seconds = (
            max(round(record.until - time.time(), 1), MIN_PULSE_S)
            if hold_s and record.resumed
            else duration_s
        )
        arguments: dict[str, Any] = {
            "command_id": command_id,
            "expires_at": expires_at,
            "sub": connection.sub,
        }
        request = Request(gateway=gateway, action=action, door=door, duration_s=seconds, **arguments)
        record.keep(request.unknown(NO_ANSWER, None))
        send: Callable[..., Result] = getattr(client, action)
        return record.keep(send(gateway, door, duration_s=seconds, **arguments))

    with _locked(path) as file:
        record = _Record(file, hold_s or FINISH_WITHIN_S, anew=anew)
        answers = run_on_stores(connection, work)
        for gateway, answer in answers.items():
            earlier = record.results.get(gateway)
            if isinstance(answer, NotDone) and earlier and earlier.outcome != Outcome.FAILED:
                answers[gateway] = _from_earlier_run(earlier)
        if all(isinstance(each, Result) and each.outcome == Outcome.CONFIRMED for each in answers.values()):
            path.unlink()
    advice = (
        f"Until {local_time(record.until)}, the same command finishes them. It releases no lock twice. "
        "After that, or with --anew, it goes to every store again."
    )
    report(connection, answers, action, door, advice=advice)


def _settle(client: Client, earlier: Result) -> Result:
    described = {name: getattr(earlier, name) for name in ("command_id", "expires_at", "sub", "action")}
    return client.settle(earlier.gateway, earlier.door, **described)


def _from_earlier_run(result: Result) -> Result:
    detail = "; ".join(filter(None, [result.detail, "from an earlier run, and not sent again"]))
    return dataclasses.replace(result, detail=detail)


class _Record:
    def __init__(self, file: TextIO, valid_s: float, *, anew: bool) -> None:
        self._file, self._lock = file, threading.Lock()
        self.results: dict[str, Result] = {}
        self.until = 0.0
        if not anew:
            self._read()
        self.resumed = bool(self.results) and time.time() < self.until
        if not self.resumed:
            self.results, self.until = {}, time.time() + valid_s
            file.truncate(0)
            self._append({"until": self.until})

    def keep(self, result: Result) -> Result:
        self._append({**vars(result), "claims": None})
        self.results[result.gateway] = result
        return result

    def _read(self) -> None:
        self._file.seek(0)
        try:
            for line in map(json.loads, self._file):
                if "until" in line:
                    self.until = float(line["until"])
                else:
                    self.results[line["gateway"]] = Result(**{**line, "outcome": Outcome(line["outcome"])})
        except (ValueError, TypeError, KeyError):
            raise UserError(
                f"{self._file.name}: the record of the earlier run is damaged, so nothing was sent; "
                "--anew sends the command to every store again"
            ) from None

    def _append(self, line: dict[str, Any]) -> None:
        with self._lock:
            self._file.write(json.dumps(line) + "\n")
            self._file.flush()
        os.fsync(self._file.fileno())


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[TextIO]:
    import fcntl  # Here, so that the other remote commands still load on Windows.

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("a+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield file
    except BlockingIOError:
        raise UserError("The same command is still running on this computer. Wait for it to end.") from None
    except OSError as error:
        raise UserError(
            f"{path}: the record of this run cannot be written ({error.strerror}); "
            "set XDG_CONFIG_HOME to a folder that you may write to"
        ) from None
