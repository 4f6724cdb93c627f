"""The life of the process that makes reports."""

import asyncio
from types import SimpleNamespace

import psutil

from gateway.edge.commands import report_process
from gateway.edge.commands.report_requests import ReportRequest
from gateway.protocol.names import Reason, Report

MODULE = "gateway.edge.reports.process"
SETTINGS = SimpleNamespace(hash="", stored=(0, {}), ignored=[])
REQUEST = ReportRequest(Report.HISTORY, {})


async def until_children(before, count):
    async with asyncio.timeout(20):
        while len(set(psutil.Process().children()) - before) != count:  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def test_it_ends_when_nobody_asks_and_a_stop_does_not_wait_for_a_report(make_store, monkeypatch):
    monkeypatch.setattr(report_process, "IDLE_S", 0.01)
    store, before = make_store(), set(psutil.Process().children())

    async def scenario():
        reports = report_process.ReportProcess(SETTINGS, store.config, MODULE)
        assert (await reports.page(REQUEST))["items"] == []
        await until_children(before, 0)
        asking = asyncio.create_task(reports.page(REQUEST))
        await until_children(before, 1)
        reports.close()
        assert (await asking).reason is Reason.BUSY
        await until_children(before, 0)

    asyncio.run(scenario())
