"""The technician's socket in `state_dir`: a line of JSON in, lines of JSON out. Not a public interface."""

import contextlib
import json
import logging
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from gateway.edge.transports.streams import MAX_CLIENTS, Send, StreamServer
from gateway.edge.transports.technician_api import TechnicianApi

log = logging.getLogger(__name__)

SOCKET_FILE = "gateway.sock"


@contextlib.contextmanager
def socket_path(state_dir: Path) -> Iterator[Path]:
    """A short name for the socket: an address holds 108 bytes, and a folder's path may be longer."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield Path(f"/proc/self/fd/{folder}", SOCKET_FILE)
    finally:
        os.close(folder)


class LocalTransport(StreamServer):
    def __init__(self, api: TechnicianApi, state_dir: Path) -> None:
        super().__init__(self._listen, b"\n")
        self._api, self._state_dir = api, state_dir

    async def stop(self) -> None:
        if not self.problem:
            with contextlib.suppress(OSError):
                (self._state_dir / SOCKET_FILE).unlink()
        await super().stop()

    def _note_problem(self, problem: str | None) -> None:
        if problem:
            log.warning(
                "%s: cannot be made (%s); doctor and watch cannot ask", self._state_dir / SOCKET_FILE, problem
            )

    def _listen(self) -> socket.socket:
        """The socket gets its name last, which also replaces a stale one."""
        with socket_path(self._state_dir) as path, contextlib.ExitStack() as unless_listening:
            listener = unless_listening.enter_context(socket.socket(socket.AF_UNIX))
            draft = path.with_suffix(".new")
            draft.unlink(missing_ok=True)
            listener.bind(str(draft))
            unless_listening.callback(draft.unlink)
            draft.chmod(0o660)
            listener.listen(MAX_CLIENTS * 4)
            draft.replace(path)
            unless_listening.pop_all()
        return listener

    async def _answer(self, line: bytes, send: Send) -> None:
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            request = None
        async with contextlib.aclosing(self._api.answers(request)) as answers:
            async for answer in answers:
                await send(json.dumps(answer).encode() + b"\n")
