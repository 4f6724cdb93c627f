"""Wires the fleet service's parts together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from gateway.client import AsyncClient
from gateway.cloud.access import ApiKeys
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.alerts.sender import AlertReceiver
from gateway.cloud.alerts.webhooks import WebhookReceiver
from gateway.cloud.commands.sending import Commands
from gateway.cloud.commands.wish_sender import WishSender
from gateway.cloud.config import Config
from gateway.cloud.credentials.issuing import Credentials
from gateway.cloud.credentials.restoring import Restorer
from gateway.cloud.database.tables import Database
from gateway.cloud.history.events import History
from gateway.cloud.leader import Lease
from gateway.cloud.metrics import Metrics
from gateway.cloud.settings import make_client
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.records import Stores
from gateway.cloud.workers import repeat
from gateway.errors import UserError


class Fleet:
    """The parts of one process. Making it starts nothing. Raises UserError."""

    def __init__(self, config: Config, key: SigningKey, database: Database, client: AsyncClient) -> None:
        self.config, self.key, self.database, self.client = config, key, database, client
        self.webhooks, self.alerts = receivers(config)
        outbox = Outbox(key, [each.id for each in self.webhooks], [each.id for each in self.alerts])
        self.metrics = Metrics(database)
        self.api_keys = ApiKeys(database)
        self.stores = Stores(database, client)
        self.commands = Commands(database, client, self.stores)
        self.sender = WishSender(database, client, self.stores, self.commands, key)
        self.credentials = Credentials(database, self.sender, key)
        self.conditions = Conditions(outbox, config.fleet.failed_openings)
        self.history = History(database, outbox, self.conditions)
        self.restorer = Restorer(database, client, key, outbox)


def receivers(config: Config) -> tuple[list[WebhookReceiver], list[AlertReceiver]]:
    """Raises UserError."""
    webhooks = [WebhookReceiver(each) for each in config.webhooks]
    alerts = [AlertReceiver(each, number) for number, each in enumerate(config.alerts)]
    for table, ids in (
        ("webhooks", [each.id for each in webhooks]),
        ("alerts", [each.id for each in alerts]),
    ):
        if len(set(ids)) < len(ids):
            raise UserError(f"{table}: two entries have the same url; remove one")
    return webhooks, alerts


@contextlib.asynccontextmanager
async def running(config: Config) -> AsyncIterator[Fleet]:
    """Raises UserError for anything in the configuration that cannot be used."""
    async with contextlib.AsyncExitStack() as stack:
        key, client = SigningKey(config.gateways), make_client(config.gateways, [])
        database = stack.enter_context(contextlib.closing(Database(config.fleet.database)))
        fleet = Fleet(config, key, database, client)
        await fleet.stores.load_changes()
        await stack.enter_async_context(client)
        lease = Lease(fleet)
        stack.push_async_callback(lease.release)
        stack.callback(fleet.sender.close)
        for work in (lease.keep(), repeat(fleet.stores.load_changes)):
            await stack.enter_async_context(_in_background(work))
        yield fleet


@contextlib.asynccontextmanager
async def _in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
