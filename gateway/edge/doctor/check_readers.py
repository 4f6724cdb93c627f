"""doctor: each reader, and why one does not work."""

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gateway.edge.config.model import Config
from gateway.edge.doctor.findings import RESTART, About, Finding
from gateway.edge.doctor.port_users import holders
from gateway.edge.doctor.service_socket import Unreachable, in_use
from gateway.edge.hardware.readers.settings import ReaderSettings
from gateway.edge.transports.technician_api import Message

_TRY_S = 8
_LOOK_EVERY_S = 0.05


async def check_readers(config: Config, snapshot: Message | None) -> list[Finding]:
    """`snapshot` is the service's. If no service runs, each reader is opened for a moment."""
    if not config.readers:
        return []
    service = snapshot and snapshot.get("service")
    states = snapshot.get("readers", {}) if snapshot and service else await _try_directly(config)
    found: list[Finding] = []
    for name, settings in config.readers.items():
        about = About(f"reader {name}")
        if name in states:
            found += _state(about, settings, states[name], service["pid"] if service else 0)
        elif service:
            found.append(about.fault("reader_not_running", "the service does not have this reader", RESTART))
        else:
            found.append(about.note("reader_unchecked", "not checked, since the service cannot be asked"))
        found += _settings(about, settings)
    return found


async def _try_directly(config: Config) -> Message:
    from gateway.edge.doctor.direct_readers import running_readers

    try:
        if in_use(config.gateway.state_dir):
            return {}
    except Unreachable:
        return {}
    async with running_readers(config, config.readers) as readers:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TRY_S):
                while any(reader.online is None for reader in readers.values()):  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_EVERY_S)
        return {name: reader.state() for name, reader in readers.items()}


def _state(about: About, settings: ReaderSettings, state: Message, service_pid: int) -> Iterator[Finding]:
    if state["online"]:
        # Only OSDP has a question that a reader must answer.
        unproved = "its device opens; try a code with `door-gateway readers watch`"
        yield about.ok("answers" if settings.driver == "osdp" else unproved)
    elif state["online"] is None:
        yield about.warning("reader_starting", "it is still connecting", "run doctor again in a moment")
    else:
        cause, _, fix = state["problem"].partition("; ")
        if rivals := holders(Path(settings.link), {os.getpid(), service_pid}):
            cause += f". It is open in {', '.join(rivals)}"
        yield about.fault("reader_offline", cause, fix or "check its cable and its power")
    if state["ignored"]:
        cause, _, fix = state["last_ignored"].partition("; ")
        count = f"inputs that were not a code: {state['ignored']}"
        yield about.note("reader_noise", f"{count}. The last was {cause}", fix or None)


def _settings(about: About, settings: ReaderSettings) -> Iterator[Finding]:
    if not getattr(settings, "secure", True):
        yield about.warning(
            "reader_not_secure",
            "its line is not encrypted, so anyone who reaches the cable can copy PINs and cards",
            'replace secure = false with key_file = "reader.key", and run `door-gateway readers set-key`',
        )
    if numbered := re.fullmatch(r"/dev/(?:tty(?:USB|ACM)|(input)/event)\d+", settings.link):
        yield about.note(
            "reader_link",
            f"{settings.link} may be another device after a restart",
            f"use its name in /dev/{numbered[1] or 'serial'}/by-id",
        )
