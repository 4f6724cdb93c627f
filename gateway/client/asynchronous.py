"""The client for asyncio."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, Self, Unpack

from gateway.client import features, passes
from gateway.client.commands import Commands
from gateway.client.exchange import NO_ANSWER, Channel, Exchange
from gateway.client.keys import Signer
from gateway.client.link import LinkSettings
from gateway.client.messages import Result
from gateway.client.mqtt import MqttChannel
from gateway.client.notices import Notice
from gateway.client.request import Request, within
from gateway.client.subscription import AsyncSubscription
from gateway.common.broker import Broker, client_tls_context, split_url
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import MAX_LIFETIME_S, TOPIC_PREFIX, Action

DEFAULT_LIFETIME_S = 10
# A command that arrives at its last moment still needs the default pulse and 3 s to be judged.
DEFAULT_SETTLE_TIMEOUT_S = 6
DEFAULT_KEEPALIVE_S = 10
_SCHEMES = ("mqtts", "mqtt", "wss", "ws", "https", "http")


class AsyncClient(Commands):
    """Sends signed commands to gateways, and returns what they signed in answer.

    `url` is a broker's, or the HTTPS URL of the only gateway, or HTTPS URLs by gateway id. Without a
    `signer` it can only follow, and deliver key sets. A mistaken argument raises ValueError and
    sends nothing; trouble on the network raises nothing, and gives the outcome `unknown`.
    """

    def __init__(
        self,
        url: str | Mapping[str, str],
        *,
        signer: Signer | None,
        gateways: Iterable[Enrolment],
        username: str | None = None,
        password: str | None = None,
        ca_file: Path | str | None = None,
        cert_file: Path | str | None = None,
        key_file: Path | str | None = None,
        mqtt_version: Literal["5", "3.1.1"] = "5",
        prefix: str = TOPIC_PREFIX,
        client_id: str | None = None,
        keepalive_s: int = DEFAULT_KEEPALIVE_S,
        subscriptions: Literal["auto", "named"] = "auto",
        lifetime_s: float = DEFAULT_LIFETIME_S,
        settle_timeout_s: float = DEFAULT_SETTLE_TIMEOUT_S,
    ) -> None:
        if not within(lifetime_s, 0.1, MAX_LIFETIME_S):
            raise ValueError(f"a command's lifetime must be from 0.1 to {MAX_LIFETIME_S} seconds")
        if not within(settle_timeout_s, 0.1, 3600):
            raise ValueError("the settle timeout must be from 0.1 to 3600 seconds")
        self._signer = signer
        self._signers: dict[str, Signer] = {}  # of the stores that have one of their own
        self._gateways = _by_id(gateways)
        self._lifetime_s = lifetime_s
        self._settle_timeout_s = settle_timeout_s
        self._exchanges: set[Exchange] = set()
        self._subscriptions: set[AsyncSubscription] = set()
        self._closed = False
        self._mqtt: LinkSettings | None = None
        self._channel: Channel
        urls: Mapping[str, str] = {}
        example = "mqtts://broker.example.com:8883"
        if isinstance(url, str) and not split_url(url, _SCHEMES, example=example).scheme.startswith("http"):
            broker = Broker(url, mqtt_version, prefix, username, password, ca_file, cert_file, key_file)
            if broker.tls:
                broker.tls_context()  # So that a bad file is an error now, not a silence later.
            self._mqtt = LinkSettings(broker=broker, keepalive_s=keepalive_s, subscriptions=subscriptions)
            self._channel = MqttChannel(self._mqtt, client_id)
        else:
            from gateway.client.https import HttpsChannel

            self._channel = HttpsChannel(client_tls_context(ca_file, cert_file, key_file))
            urls = self._https_urls(url)
        for gateway in self._gateways:
            self._channel.add(gateway, urls.get(gateway))

    async def __aenter__(self) -> Self:
        """Starts connecting, and does not wait: a service can start while the broker is down."""
        self._require_open()
        if self._signer is not None:
            self._channel.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def connected(self) -> bool | None:
        """Whether commands can leave now. It is None until the broker has been reached once."""
        return self._channel.connected if isinstance(self._channel, MqttChannel) else True

    async def close(self) -> None:
        """Calls still waiting return `unknown`, and subscriptions end."""
        self._closed = True
        for exchange in self._exchanges:
            exchange.give_up(NO_ANSWER, "the client was closed")
        # All at once, so that none is left open if this call is cancelled.
        await asyncio.shield(
            asyncio.gather(self._channel.close(), *(each.close() for each in self._subscriptions))
        )

    async def add_gateway(
        self, enrolment: Enrolment, *, url: str | None = None, signer: Signer | None = None
    ) -> None:
        """Add a store, or replace its record. Only a client that uses HTTPS takes the store's `url`.

        A `signer` takes the place of the client's for this store, as while stores trust different keys.
        """
        self._require_open()
        gateway = enrolment.gateway
        self._channel.add(gateway, url)
        self._signers.pop(gateway, None)
        if signer:
            self._signers[gateway] = signer
        known, self._gateways[gateway] = self._gateways.get(gateway), enrolment
        if known and known.to_dict() == enrolment.to_dict():
            return
        for exchange in self._exchanges:
            if exchange.request.gateway == gateway:
                exchange.enrolment = enrolment
        for subscription in self._subscriptions:
            subscription._enrolled(gateway)

    async def remove_gateway(self, gateway: str) -> None:
        """Forget a store, if it is known. Calls that still wait for it return `unknown`."""
        self._require_open()
        self._signers.pop(gateway, None)
        if self._gateways.pop(gateway, None) is None:
            return
        for exchange in self._exchanges:
            if exchange.request.gateway == gateway:
                exchange.give_up(NO_ANSWER, "the gateway was removed from the client")
        for subscription in self._subscriptions:
            subscription._removed(gateway)
        self._channel.remove(gateway)

    async def issue_pass(self, gateway: str, door: str, **terms: Unpack[passes.Terms]) -> passes.Pass:
        """Sign a pass. Nothing is sent, so this works while the store or the broker is down."""
        signer, enrolment = self._signers.get(gateway) or self._require_signer(), self._enrolment(gateway)
        return await asyncio.to_thread(passes.issue_pass, signer, enrolment, door, **terms)

    def follow(
        self,
        *gateways: str,
        client_id: str | None = None,
        status: bool = True,
        results: bool = False,
        persistent: bool = True,
        find_gaps: bool = True,
        on_notice: Callable[[Notice], object] | None = None,
    ) -> AsyncSubscription:
        """Events of the named gateways, or of all; their status and stored results as chosen.

        Under a `client_id`, the broker keeps what arrives between one run and the next, unless `persistent`
        is false. Gaps are filled from the store if the key may `inspect`. `on_notice` is told of other gaps,
        of messages that did not verify, and of the connection going up and down.
        It runs on the client's event loop, and must not block. A caller that looks for gaps across its runs
        turns `find_gaps` off, so that nothing is fetched twice.
        """
        self._require_open()
        if self._mqtt is None:
            raise ValueError("events come only over MQTT; give a broker's URL")
        if client_id == "":
            raise ValueError("a client id cannot be empty")
        # Only a key from a file says what it may sign. With any other signer, the store is asked.
        known = isinstance(self._signer, PrivateKey)
        may_inspect = isinstance(self._signer, PrivateKey) and Action.INSPECT in self._signer.actions
        asking = may_inspect or (self._signer is not None and not known)
        subscription = AsyncSubscription(
            self._mqtt,
            self._gateways,
            [self._enrolment(gateway).gateway for gateway in gateways],
            status=status,
            results=results,
            client_id=client_id,
            persistent=persistent and client_id is not None,
            on_notice=on_notice,
            on_close=self._subscriptions.discard,
            inspect_pages=self.inspect_pages if asking else None,
            may_inspect=may_inspect,
            find_gaps=find_gaps,
        )
        self._subscriptions.add(subscription)
        return subscription

    async def _exchange(
        self, request: Request, *, settle_only: bool = False, signer: Signer | None = None
    ) -> Result:
        self._require_open()
        enrolment = self._enrolment(request.gateway)
        signer = signer or self._signers.get(request.gateway)
        exchange = Exchange(request, enrolment, None if request.key_set else signer or self._require_signer())
        self._channel.start()
        self._exchanges.add(exchange)
        try:
            result = await exchange.run(self._channel, self._settle_timeout_s, settle_only=settle_only)
        finally:
            self._exchanges.discard(exchange)
        return features.with_advice(result)

    def _enrolment(self, gateway: str) -> Enrolment:
        if gateway not in self._gateways:
            raise ValueError(f"no enrolment record was given for the gateway {gateway!r}")
        return self._gateways[gateway]

    def _require_signer(self) -> Signer:
        if self._signer is None:
            raise ValueError("a client without a signer can only follow")
        return self._signer

    def _https_urls(self, url: str | Mapping[str, str]) -> Mapping[str, str]:
        if isinstance(url, str):
            if len(self._gateways) != 1:
                raise ValueError("an HTTPS URL reaches one gateway; for several, give URLs by gateway id")
            return dict.fromkeys(self._gateways, url)
        if missing := self._gateways.keys() - url.keys():
            raise ValueError(f"no URL was given for: {', '.join(sorted(missing))}")
        return url

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("the client is closed")


def _by_id(gateways: Iterable[Enrolment]) -> dict[str, Enrolment]:
    known: dict[str, Enrolment] = {}
    for enrolment in gateways:
        if known.setdefault(enrolment.gateway, enrolment).to_dict() != enrolment.to_dict():
            raise ValueError(
                f"two enrolment records name the gateway {enrolment.gateway!r}; list all its keys in one"
            )
    return known
