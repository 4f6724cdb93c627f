"""A broker connection that is subscribed to the same topics of any number of stores.

One store is subscribed to by name. Several share one wildcard for each kind of message, unless the broker
refuses that. A broker may also grant the wildcard and deliver only what its ACL allows, which needs no care.
"""

import asyncio
import logging
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from paho.mqtt.reasoncodes import ReasonCode

from gateway.client.messages import MAX_MESSAGE_BYTES
from gateway.client.request import within
from gateway.common.broker import Broker
from gateway.common.mqtt import Delivery, MqttConnection
from gateway.common.mqtt_failures import Refused

EVERY_STORE = "+"
_NOT_AUTHORIZED = 0x87
_REQUESTS_AT_ONCE, _PAUSE_S = 64, 0.02
# Some brokers refuse a subscription by ending the connection. Once could be the network.
_HANG_UPS = 2


class _Request(Enum):
    SUBSCRIBE = auto()
    UNSUBSCRIBE = auto()
    FETCH_RETAINED = auto()


@dataclass(frozen=True, kw_only=True)
class LinkSettings:
    broker: Broker
    keepalive_s: int
    subscriptions: Literal["auto", "named"]

    def __post_init__(self) -> None:
        if not isinstance(self.keepalive_s, int) or not within(self.keepalive_s, 1, 65535):
            raise ValueError("the keepalive must be a whole number of seconds from 1 to 65535")
        if self.subscriptions not in ("auto", "named"):
            raise ValueError('subscriptions must be "auto" or "named"')


class Link:
    """Use it on one event loop. A leaf is the last level of a topic, such as `events`.

    leaves: the QoS of each.
    optional: leaves that are given up if the broker refuses them.
    on_message(gateway, leaf, delivery): only for these stores and leaves. Others are acknowledged here.
    on_granted(gateway): a subscription was granted, for that store or for `EVERY_STORE`.
    on_change(): `ready` or `trouble` changed.
    """

    def __init__(
        self,
        settings: LinkSettings,
        stores: Iterable[str],
        leaves: Mapping[str, int],
        *,
        optional: Iterable[str] = (),
        client_id: str | None,
        persistent: bool = False,
        on_message: Callable[[str, str, Delivery], None],
        on_granted: Callable[[str], None] = lambda _: None,
        on_change: Callable[[], None],
        logger: str = "gateway.client",
    ) -> None:
        self._log = logging.getLogger(logger)
        self._broker = broker = settings.broker
        self._no_connection = f"no connection to the broker at {broker.host}:{broker.port}"
        self.ready = False
        self.trouble: str | None = f"{self._no_connection} yet"
        self.refused: set[str] = set()
        self.leaves = dict(leaves)
        self._optional = set(optional)
        self._stores = dict.fromkeys(stores)
        self._persistent = persistent
        self._on_message, self._on_granted, self._on_change = on_message, on_granted, on_change
        self._wanted: set[str] = set()
        self._unanswered: set[str] = set()
        self._requests: OrderedDict[str, _Request] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None
        self._logged_in = self.ever_ready = False
        self._hang_ups = 0
        self._connection = MqttConnection(
            broker,
            client_id=client_id or f"door-client-{uuid.uuid4().hex[:11]}",
            keepalive_s=settings.keepalive_s,
            max_packet_bytes=MAX_MESSAGE_BYTES + 4096,
            persistent=persistent,
            manual_ack=True,
            on_message=self._deliver,
            on_up=self._up,
            on_down=self._down,
            on_subscription=self._answered,
        )
        self.publish = self._connection.publish
        self._may_use_wildcard = settings.subscriptions == "auto"
        self._wildcard = False
        # Whether the session may still hold subscriptions of the other form, from this run or an earlier one.
        self._leftovers = persistent
        # What to try after each refusal. True stands for the wildcard.
        self._fallbacks = [False] * persistent
        if self._may_use_wildcard and len(self._stores) != 1:
            self._try_wildcard()
        else:
            self._subscribe(self._stores)
        self._connection.start()

    async def close(self) -> None:
        self._requests.clear()
        if self._timer:
            self._timer.cancel()
        await self._connection.close()

    def hears(self, gateway: str, leaf: str) -> bool:
        granted = self._connection.granted
        return any(self._broker.topic(each, leaf) in granted for each in (EVERY_STORE, gateway))

    def add(self, gateway: str) -> None:
        """For a store that is already known, this fetches its retained status again."""
        self._stores[gateway] = None
        if self._may_use_wildcard and len(self._stores) > 1:
            self._leftovers = True
            self._try_wildcard()
        elif not self._wildcard:
            self._subscribe([gateway])
        elif self._connection.connected:
            if self._persistent:
                self._unsubscribe([gateway])
            if "status" in self.leaves:
                self._requests[self._broker.topic(gateway, "status")] = _Request.FETCH_RETAINED
        self._send_soon()

    def remove(self, gateway: str) -> None:
        del self._stores[gateway]
        if not self._wildcard or self._leftovers:
            self._unsubscribe([gateway])
            self._send_soon()
            self._check_ready()

    def _try_wildcard(self) -> None:
        # Names come second because they lose nothing. If they are refused too, the broker may limit their
        # number, and an earlier run's may have left no room for the wildcard.
        self._may_use_wildcard, self._wildcard, self._fallbacks = False, True, [False, True, False]
        self.ever_ready = False
        self._subscribe([EVERY_STORE])

    def _fall_back(self) -> None:
        self._wildcard = self._fallbacks.pop(0)
        self._hang_ups, self.ever_ready = 0, False
        self._drop_leftovers()
        self._subscribe([EVERY_STORE] if self._wildcard else self._stores)
        self._send_soon()

    def _drop_leftovers(self) -> None:
        self._leftovers = False
        self._unsubscribe(self._stores if self._wildcard else [EVERY_STORE])

    def _subscribe(self, stores: Iterable[str]) -> None:
        for leaf in sorted(self.leaves, key=self._optional.__contains__):
            for store in stores:
                topic = self._broker.topic(store, leaf)
                self._wanted.add(topic)
                self._unanswered.add(topic)
                self._request(topic, _Request.SUBSCRIBE)

    def _unsubscribe(self, stores: Iterable[str], leaves: Iterable[str] = ()) -> None:
        for leaf in leaves or self.leaves:
            for store in stores:
                topic = self._broker.topic(store, leaf)
                if self._persistent or topic in self._wanted:
                    self._request(topic, _Request.UNSUBSCRIBE)
                for topics in (self._wanted, self._unanswered, self.refused):
                    topics.discard(topic)

    def _request(self, topic: str, request: _Request) -> None:
        self._requests[topic] = request
        self._requests.move_to_end(topic)

    def _send_soon(self, delay_s: float = 0) -> None:
        if self._requests and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(delay_s, self._send_requests)

    def _send_requests(self) -> None:
        """A few at a time, so that thousands of names hold up neither the event loop nor the broker."""
        self._timer = None
        if not self._connection.connected:
            return
        for _ in range(min(len(self._requests), _REQUESTS_AT_ONCE)):
            topic, request = self._requests.popitem(last=False)
            if request != _Request.UNSUBSCRIBE:
                self._connection.subscribe(topic, self.leaves[topic.rpartition("/")[2]])
            if request != _Request.SUBSCRIBE:
                self._connection.unsubscribe(topic)
        self._send_soon(_PAUSE_S)

    def _up(self) -> None:
        self._logged_in = True
        self._unanswered = set(self._wanted)
        self._send_soon()
        self._check_ready()

    def _down(self, cause: str) -> None:
        self._hang_ups += self._logged_in and not self.ever_ready
        self._logged_in = False
        self.refused.clear()
        if self._hang_ups >= _HANG_UPS:
            if self._wildcard:
                self._fall_back()
            else:
                self._give_up(sorted(self._optional))
            # Before the next login, which would ask for the same topics again.
            for topic, request in self._requests.items():
                if request == _Request.UNSUBSCRIBE:
                    self._connection.unsubscribe(topic)
        if isinstance(error := self._connection.error, Refused):
            cause = error.for_client()
        self._report(f"{self._no_connection}: {cause}")

    def _answered(self, topic: str, code: ReasonCode) -> None:
        if topic not in self._wanted or topic in self._requests:
            return
        self._unanswered.discard(topic)
        gateway, leaf = self._split(topic)
        if not code.is_failure:
            self.refused.discard(topic)
            self._on_granted(gateway)
        elif leaf in self._optional:
            self._give_up([leaf])
        elif self._fallbacks and (self._wildcard or code.value != _NOT_AUTHORIZED):
            self._fall_back()
        elif topic not in self.refused:
            self.refused.add(topic)
            self._report(f"the broker refused the subscription to {topic} ({code})")
        self._check_ready()

    def _give_up(self, optional_leaves: Iterable[str]) -> None:
        for leaf in optional_leaves:
            self._optional.remove(leaf)
            self._unsubscribe([EVERY_STORE] if self._wildcard else self._stores, [leaf])
            del self.leaves[leaf]
            self._log.warning("the broker does not let this login read %s, so gaps may go unnoticed", leaf)
        self._send_soon()

    def _check_ready(self) -> None:
        if not self._logged_in or self._unanswered or self.refused:
            return
        self.ever_ready, self._hang_ups = True, 0
        # Only now, so that no message falls between the old subscriptions and the new.
        if self._leftovers:
            self._drop_leftovers()
            self._send_soon()
        if not self.ready:
            self.ready, self.trouble = True, None
            self._on_change()

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            self._log.warning("%s", trouble)
        self.ready, self.trouble = False, trouble
        self._on_change()

    def _deliver(self, delivery: Delivery) -> None:
        gateway, leaf = self._split(delivery.topic)
        if gateway in self._stores and leaf in self.leaves and delivery.payload:
            self._on_message(gateway, leaf, delivery)
        else:
            delivery.acknowledge()

    def _split(self, topic: str) -> tuple[str, str]:
        """The store and the leaf. Both are empty for a topic outside the prefix."""
        head, _, leaf = topic.rpartition("/")
        prefix, _, gateway = head.rpartition("/")
        return (gateway, leaf) if prefix == self._broker.prefix else ("", "")
