"""Commands to many gateways over one connection to a broker."""

import contextlib
import logging
from collections.abc import Callable, Iterator

from paho.mqtt.reasoncodes import ReasonCode

from gateway.client.exchange import Exchange
from gateway.client.link import EVERY_STORE, Link, LinkSettings
from gateway.client.messages import MAX_MESSAGE_BYTES
from gateway.common.mqtt import Delivery
from gateway.protocol import tokens
from gateway.protocol.names import Kind

COMMANDS_LOGGER = "gateway.client.commands"
log = logging.getLogger(COMMANDS_LOGGER)


class MqttChannel:
    def __init__(self, settings: LinkSettings, client_id: str | None) -> None:
        self._settings = settings
        self._client_id = client_id
        self._stores: set[str] = set()
        self._waiting: dict[str, set[Exchange]] = {}  # Only the stores with a command under way.
        self._link: Link | None = None

    @property
    def connected(self) -> bool | None:
        return self._link.ready if self._link and self._link.ever_ready else None

    def add(self, gateway: str, url: str | None) -> None:
        if url is not None:
            raise ValueError("this client reaches every gateway through the broker, so give no URL")
        if self._link and gateway not in self._stores:
            self._link.add(gateway)
        self._stores.add(gateway)

    def remove(self, gateway: str) -> None:
        self._stores.remove(gateway)
        if self._link:
            self._link.remove(gateway)

    def start(self) -> None:
        self._link = self._link or Link(
            self._settings,
            self._stores,
            {"results": 1},
            client_id=self._client_id,
            on_message=self._deliver,
            on_granted=self._send_waiting,
            on_change=self._note_trouble,
            logger=COMMANDS_LOGGER,
        )

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    @contextlib.contextmanager
    def attach(self, exchange: Exchange) -> Iterator[Callable[[str], None]]:
        link, gateway = self._link, exchange.request.gateway
        assert link is not None

        def answered(code: ReasonCode) -> None:
            trouble = f"the broker refused to carry a command ({code})"
            if code.is_failure and trouble != exchange.trouble:
                log.warning("%s: %s", gateway, trouble)
                exchange.trouble = trouble

        def send(token: str) -> None:
            # Sent ahead of the subscription, a command could act and its result pass us by.
            if link.hears(gateway, "results"):
                link.publish(self._settings.broker.topic(gateway, "commands"), token, on_answer=answered)
            else:
                exchange.trouble = link.trouble

        self._waiting.setdefault(gateway, set()).add(exchange)
        try:
            yield send
        finally:
            self._waiting[gateway].remove(exchange)
            if not self._waiting[gateway]:
                del self._waiting[gateway]

    def _send_waiting(self, granted: str) -> None:
        for gateway in self._waiting if granted == EVERY_STORE else [granted]:
            for exchange in self._waiting.get(gateway, ()):
                exchange.trouble = None
                exchange.send_now()

    def _note_trouble(self) -> None:
        assert self._link is not None
        for gateway, exchanges in self._waiting.items():
            if not self._link.hears(gateway, "results"):
                for exchange in exchanges:
                    exchange.trouble = self._link.trouble

    def _deliver(self, gateway: str, _leaf: str, delivery: Delivery) -> None:
        delivery.acknowledge()
        if not (exchanges := self._waiting.get(gateway)):
            return
        try:
            unverified = tokens.parse(delivery.payload, Kind.RESULT, MAX_MESSAGE_BYTES).claims
        except tokens.TokenRejected:
            return
        for exchange in exchanges:
            if exchange.request.command_id == unverified.get("command_id"):
                exchange.receive(delivery.payload)
