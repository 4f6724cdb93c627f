"""Wires the service's parts together."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from gateway.client import AsyncClient, load_enrolment, load_signer
from gateway.cloud.access import ApiKeys
from gateway.cloud.agreement.changing_key import encrypt_again
from gateway.cloud.agreement.loop import Agreement
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.alerts.receivers import AlertReceiver, alert_receivers
from gateway.cloud.alerts.sender import AlertSender
from gateway.cloud.alerts.timers import Timers
from gateway.cloud.alerts.watchdog import watch
from gateway.cloud.alerts.webhooks import WebhookReceiver
from gateway.cloud.bookings.customers import Customers
from gateway.cloud.bookings.service import Bookings
from gateway.cloud.commands.sending import Commands
from gateway.cloud.commands.wish_sender import WishSender
from gateway.cloud.config import Config, GatewaySettings
from gateway.cloud.credentials.issuing import Credentials
from gateway.cloud.database.connection import Database
from gateway.cloud.history.events import History
from gateway.cloud.history.following import Follower
from gateway.cloud.importing import converting_in_place
from gateway.cloud.leader import Lease
from gateway.cloud.metrics import Metrics
from gateway.cloud.pruning import prune
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.enrolment_files import EnrolmentFiles
from gateway.cloud.stores.joins import Joins
from gateway.cloud.stores.logins import Logins
from gateway.cloud.stores.presence import Presence
from gateway.cloud.stores.records import Stores
from gateway.cloud.workers import for_each_store, in_background, repeat, run_together
from gateway.errors import UserError

READ_FILES_EVERY_S, _PRUNE_EVERY_S = 5.0, 3600


class Service:
    """The parts of one process. Making it starts nothing. Raises UserError."""

    def __init__(self, config: Config, key: SigningKey, database: Database, client: AsyncClient) -> None:
        self.config, self.key, self.database, self.client = config, key, database, client
        self.webhooks, self.alerts = receivers(config)
        outbox = Outbox(
            key, [each.id for each in self.webhooks], {each.id: each.stores for each in self.alerts}
        )
        self.metrics = Metrics(database)
        self.api_keys = ApiKeys(database)
        self.stores = Stores(
            database, client, key, None if config.gateways.has_broker else config.gateways.url
        )
        self.logins = Logins(config.gateways, database, key)
        self.joins = Joins(config, database, self.stores, key, self.logins)
        self.presence = Presence(config, database, client, self.stores.enrolments)
        self.commands = Commands(database, client, self.stores, self.presence)
        self.sender = WishSender(database, client, self.stores, self.presence, key)
        self.credentials = Credentials(database, self.sender, key)
        self.customers = Customers(database, key)
        self.bookings = Bookings(database, key, self.commands, outbox)
        # Without the console and the API, nobody could acknowledge an alert.
        repeat_after_s = config.fleet.repeat_after_s if config.has_fleet else 0
        self.conditions = Conditions(outbox, config.fleet.failed_openings, repeat_after_s)
        self.history = History(database, outbox, self.conditions)
        self.agreement = Agreement(
            database,
            client,
            self.stores,
            self.presence,
            self.sender,
            key,
            outbox,
            self.conditions,
            owns_doors=config.has_fleet,
        )

    async def lead(self, on_connection_change: Callable[[bool], None]) -> None:
        """The work that one process does for all."""

        def note_connection(following: bool) -> None:
            self.logins.check_soon()  # A broker that was away may have lost them.
            on_connection_change(following)

        follower = Follower(
            self.config,
            self.database,
            self.client,
            self.stores,
            self.history,
            self.conditions,
            self.metrics,
            may_inspect="inspect" in self.key.rights.actions,
            on_connection_change=note_connection,
        )
        senders = [AlertSender(each, self.database) for each in self.alerts]
        await run_together(
            follower.run(),
            *([self.logins.keep()] if self.config.gateways.logins else []),
            repeat(self._prune, _PRUNE_EVERY_S),
            repeat(self.bookings.announce),
            for_each_store(self.commands.stores_to_settle, self.commands.settle_next),
            for_each_store(self.sender.stores_with_wishes, self.sender.send_next),
            for_each_store(self.agreement.stores_to_check, self.agreement.check),
            *(each.deliver(self.database, self.key) for each in self.webhooks),
            *(each.run() for each in senders),
            repeat(Timers(self.database, self.history.write, self.conditions).check),
            watch(self.config.fleet.watchdog_url, self.database, senders),
        )

    async def _prune(self) -> None:
        await prune(self.database, *(time.time() - days * 86400 for days in self.config.retention_days))


def receivers(config: Config) -> tuple[list[WebhookReceiver], list[AlertReceiver]]:
    """Raises UserError."""
    webhooks = [WebhookReceiver(each) for each in config.webhooks]
    alerts = alert_receivers(config)
    for table, ids in (
        ("webhooks", [each.id for each in webhooks]),
        ("alerts", [each.id for each in alerts]),
    ):
        if len(set(ids)) < len(ids):
            raise UserError(f"{table}: two entries have the same url; remove one")
    return webhooks, alerts


def make_client(settings: GatewaySettings) -> AsyncClient:
    """Raises UserError."""
    try:
        return AsyncClient(
            settings.url,
            signer=load_signer(settings.signing_key),
            gateways=[] if settings.has_broker else map(load_enrolment, settings.enrolments),
            **settings.login(),
            mqtt_version=settings.version,
            prefix=settings.prefix,
            client_id=settings.client_id,
            keepalive_s=settings.keepalive_s,
            subscriptions=settings.subscriptions,
        )
    except ValueError as error:
        raise UserError(f"gateways: {error}") from None


def open_database(config: Config) -> contextlib.closing[Database]:
    """Raises UserError."""
    return contextlib.closing(Database(config.database, partial(converting_in_place, config=config)))


@contextlib.asynccontextmanager
async def running(config: Config) -> AsyncIterator[Service]:
    """Raises UserError for anything in the configuration that cannot be used."""
    async with contextlib.AsyncExitStack() as stack:
        key, client = SigningKey(config), make_client(config.gateways)
        service = Service(config, key, stack.enter_context(open_database(config)), client)
        files = EnrolmentFiles(service.database, config.gateways.enrolments)
        await files.load()
        if not config.has_fleet:  # It has no other way to remove a store.
            service.stores.only = files.gateways
        await service.database.run(partial(encrypt_again, key=key))
        await service.stores.load_changes()
        key.log_limits()
        await stack.enter_async_context(client)
        lease = Lease(service.database, service.lead)
        stack.push_async_callback(lease.release)
        stack.callback(service.sender.close)
        for work in (
            lease.keep(),
            repeat(service.stores.load_changes),
            repeat(files.load, READ_FILES_EVERY_S),
            repeat(service.stores.load_keys, READ_FILES_EVERY_S),
        ):
            await stack.enter_async_context(in_background(work))
        yield service
