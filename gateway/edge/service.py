"""Wires the parts together, and runs them until a signal or a failure."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from gateway import __version__
from gateway.common.logs import start_logging
from gateway.edge.commands.report_process import ReportProcess
from gateway.edge.config.site import Site, load_site
from gateway.edge.gateway import Gateway
from gateway.edge.hardware.polling_loop import new_loop
from gateway.edge.hardware.readers import new_reader
from gateway.edge.journal.database import refuse_newer
from gateway.edge.journal.ownership import owning
from gateway.edge.system.clock import Clock
from gateway.edge.system.disk import DiskThread
from gateway.edge.system.last_run import RunState, last_stop, note_run
from gateway.edge.system.watchdog import feed_watchdog, notify
from gateway.edge.transports.local import LocalTransport
from gateway.edge.transports.technician_api import TechnicianApi, Transport, fingerprint

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def assembled(site: Site) -> AsyncIterator[Gateway]:
    """A gateway that owns its `state_dir` and has not started yet. Raises UserError."""
    config = site.config
    with owning(config.gateway.state_dir), contextlib.closing(DiskThread()) as disk:
        refuse_newer(config.gateway.state_dir)
        trusted, lockdown = site.stored_controls()
        gateway = Gateway(
            config,
            key=site.key,
            trusted=trusted,
            lockdown=lockdown,
            drivers=config.wiring().drivers(),
            clock=Clock(config.gateway.clock),
            disk=disk,
            readers={name: new_reader(settings) for name, settings in config.readers.items()},
            file_hash=fingerprint(site.path) or "",
            wiring=site.wiring,
        )
        try:
            yield gateway
        finally:
            await gateway.close()


def run_service(config: Path, *, verbose: bool = False) -> int:
    """Returns the exit status. Raises UserError."""
    start_logging(verbose=verbose)
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return 0 if runner.run(serve(load_site(config))) else 1


async def serve(site: Site) -> bool:
    """Returns whether it was stopped by a signal, and not by a failure. Raises UserError."""
    loop = asyncio.get_running_loop()
    ending = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        loop.add_signal_handler(number, ending.set)
    # Closing a terminal sends this, and so do people who expect a reload. Neither may shut the store.
    loop.add_signal_handler(
        signal.SIGHUP, log.info, "SIGHUP ignored; restart to read the configuration again"
    )

    async with assembled(site) as gateway, contextlib.AsyncExitStack() as running:
        transports = _transports(site, gateway)
        reports = ReportProcess(gateway.settings, site.path, "gateway.edge.reports.process")
        gateway.reports.make = reports.page
        try:
            await gateway.start(last_stop(site.config.gateway.state_dir))
            await _note_run(gateway, "running")
            for transport in transports:
                await transport.start()
                running.push_async_callback(transport.stop)
            gateway.tasks.spawn(
                feed_watchdog(gateway.disk, [each.driver for each in gateway.boards.values()])
            )
            notify("READY=1")
            log.info("door-gateway %s is ready as %s", __version__, site.config.gateway.id)
            if not gc.isenabled():
                gc.collect()
                gc.freeze()  # Otherwise a full collection walks every module, and delays an opening.
                gc.enable()
            gateway.tasks.failed.add_done_callback(lambda _: ending.set())
            await ending.wait()
        finally:
            notify("STOPPING=1")
            reports.close()  # The doors relock only once running commands have had a moment to end.
            await gateway.stop()
        if gateway.tasks.failed.done():
            log.critical("stopped by an unexpected error", exc_info=gateway.tasks.failed.result())
            await _note_run(gateway, "crashed")
            return False
        await _note_run(gateway, "stopped")
    log.info("stopped")
    return True


async def _note_run(gateway: Gateway, state: RunState) -> None:
    """A disk that hangs must not hold up the start or the stop."""
    await asyncio.wait(
        [gateway.disk.run(partial(note_run, gateway.config.gateway.state_dir, state))], timeout=1
    )


def _transports(site: Site, gateway: Gateway) -> list[Transport]:
    """Each is imported only if it is configured."""
    config = site.config
    named: dict[str, Transport] = {}
    if config.mqtt and site.broker:
        from gateway.edge.transports.mqtt import MqttTransport

        named["mqtt"] = MqttTransport(
            config.mqtt,
            site.broker,
            dispatcher=gateway.dispatcher,
            outbox=gateway.outbox,
            status=gateway.status,
            signer=gateway.signer,
            recorder=gateway.recorder,
            tasks=gateway.tasks,
        )
    if config.metrics:
        from gateway.edge.transports.metrics import MetricsTransport

        named["metrics"] = MetricsTransport(gateway, config.metrics.listen, named)
    if config.https:
        from gateway.edge.transports.https_server import HttpsTransport

        named["https"] = HttpsTransport(
            config.https.listen, site.tls, gateway.dispatcher, gateway.recorder, gateway.tasks
        )
    local = LocalTransport(TechnicianApi(gateway, site.path, named), config.gateway.state_dir)
    return [local, *named.values()]
