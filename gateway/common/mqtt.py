"""The connection to an MQTT broker, for the gateway, its diagnostics and the cloud client."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from gateway.common.broker import Broker
from gateway.common.mqtt_failures import (
    PACKET_TOO_LARGE,
    QOS_NOT_SUPPORTED,
    RETAIN_NOT_SUPPORTED,
    ClosedBeforeLogin,
    ReconnectPauses,
    Refused,
    explain,
)
from gateway.common.mqtt_socket import MqttSocket, connect

log = logging.getLogger(__name__)

_SESSION_EXPIRY_S = 7 * 24 * 3600
_LOGIN_S = 10
_SUBSCRIBE_AGAIN_S = 3
_MAX_IN_FLIGHT = 64
# The fixed header, the topic's length, the packet id and an empty list of properties.
_PUBLISH_OVERHEAD_BYTES = 10
_WRITTEN = ReasonCode(PacketTypes.PUBACK)
_TOO_LARGE = ReasonCode(PacketTypes.DISCONNECT, identifier=PACKET_TOO_LARGE)

OnAnswer = Callable[[ReasonCode], None]


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    acknowledge: Callable[[], None]


class Will(NamedTuple):
    topic: str
    payload: str
    retain: bool


@dataclass(frozen=True, slots=True)
class Limits:
    """What the broker allows. Only MQTT 5 announces it."""

    in_flight: int = 20
    qos: int = 1
    retain: bool = True
    packet_bytes: int = 2**28


def _ignore(*_arguments: object) -> None:
    pass


class MqttConnection:
    """Stays connected from `start` to `close`. Use it on one event loop; its callbacks run there too.

    Each login has a new paho client, so nothing that was published for one is sent on the next.
    Subscriptions are asked for again at each login, and a refused one every few seconds.
    A callback may call any method. One that raises is logged, and the connection goes on.
    If the loop ends first, the socket is closed and no thread is left.

    on_message(delivery): called straight from the read. The message is acknowledged when this returns.
        With `manual_ack` it is acknowledged by `delivery.acknowledge()`, which does nothing after a
        reconnect: the packet id could then stand for a message that nobody has taken.
    on_up(): the broker accepted the login. `limits` now holds what it announced.
    on_down(cause): a login ended or an attempt failed, but not by `close`. `cause` is in plain words.
    on_subscription(topic, code): the broker's answer, after `granted` and `denied` were updated.
    will(): called before each attempt.
    persistent: the broker keeps subscriptions and messages for `client_id` while we are away.
    max_packet_bytes: an MQTT 5 broker drops larger messages instead of sending them.
    """

    def __init__(
        self,
        broker: Broker,
        *,
        client_id: str,
        keepalive_s: int,
        max_packet_bytes: int,
        on_message: Callable[[Delivery], None],
        on_up: Callable[[], None] = _ignore,
        on_down: Callable[[str], None] = _ignore,
        on_subscription: Callable[[str, ReasonCode], None] = _ignore,
        will: Callable[[], Will] | None = None,
        persistent: bool = False,
        manual_ack: bool = False,
    ) -> None:
        self.granted: set[str] = set()
        self.denied: set[str] = set()
        self.limits = Limits()
        self.error: Exception | None = None  # behind the latest `on_down`, until the next login
        self._broker, self._client_id, self._keepalive_s = broker, client_id, keepalive_s
        self._max_packet_bytes, self._will = max_packet_bytes, will
        self._persistent, self._manual_ack = persistent, manual_ack
        self._on_message, self._on_subscription = on_message, on_subscription
        self._on_up, self._on_down = on_up, on_down
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self._socket: MqttSocket | None = None  # only while logged in
        self._closing = False
        self._learned = Limits()  # from refusals, since a will is sent before the broker announces anything
        self._topics: dict[str, SubscribeOptions] = {}
        self._unwanted: set[str] = set()  # until the broker has confirmed it
        self._asked: dict[int | None, str] = {}  # by packet id
        self._last_asked: dict[str, int | None] = {}  # by topic: only that packet's answer counts
        self._in_flight: dict[int, OnAnswer | None] = {}  # by packet id
        self._queue: deque[tuple[str, bytes, bool, OnAnswer | None]] = deque()
        self._logged_in_at: float | None = None
        self._progress_at = 0.0

    @property
    def connected(self) -> bool:
        return self._socket is not None and not self._socket.ended.done()

    @property
    def unanswered(self) -> int:
        """How many published messages are in flight or queued."""
        return len(self._in_flight) + len(self._queue)

    def start(self) -> None:
        self._task = self._task or self._loop.create_task(self._stay_connected())

    async def close(self, *, publish_will: bool = False) -> None:
        """Lets the broker take what was written, for half a second at most. Queued messages are dropped."""
        socket = self._socket if self.connected else None
        self._closing = True
        try:
            if socket:
                self._socket = None
                await socket.finish(disconnect=not publish_will)
        finally:
            if socket:
                socket.close()
            if self._task:
                self._task.cancel()
        if self._task:
            await asyncio.wait([self._task])

    def subscribe(self, topic: str, qos: int = 1, *, retain_as_published: bool = False) -> None:
        """Works whether connected or not. `retain_as_published` needs MQTT 5, and is otherwise ignored."""
        self._unwanted.discard(topic)
        self._topics[topic] = SubscribeOptions(qos=qos, retainAsPublished=retain_as_published)
        self._ask(topic)

    def unsubscribe(self, topic: str) -> None:
        """Works whether connected or not. Messages that are already on their way still arrive."""
        self._topics.pop(topic, None)
        self.granted.discard(topic)
        self.denied.discard(topic)
        if self._persistent or self.connected:
            self._unwanted.add(topic)
            self._ask(topic)

    def publish(
        self, topic: str, payload: str, *, retain: bool = False, on_answer: OnAnswer | None = None
    ) -> bool:
        """Writes at once, or queues in order behind the broker's Receive Maximum. False if not connected.

        `on_answer` gets the broker's reason code, never within this call and never if the login ends first.
        QoS is 1 and `retain` holds, unless `limits` forbids it; at QoS 0 the answer is always success.
        A message over the broker's size limit is not sent, and its answer is "Packet too large".
        """
        if (socket := self._socket) is None or socket.ended.done():
            return False
        data = payload.encode()
        if len(data) > self.max_payload_bytes(topic):
            self._loop.call_soon(self._answer_locally, socket, on_answer, _TOO_LARGE)
        else:
            self._queue.append((topic, data, retain, on_answer))
            self._send_queued(socket)
        return True

    def max_payload_bytes(self, topic: str) -> int:
        return self.limits.packet_bytes - len(topic.encode()) - _PUBLISH_OVERHEAD_BYTES

    def _send_queued(self, socket: MqttSocket) -> None:
        limits = self.limits
        if not self._in_flight:
            self._progress_at = self._loop.time()
        while self._queue and len(self._in_flight) < limits.in_flight:
            topic, data, retain, on_answer = self._queue.popleft()
            sent = socket.client.publish(topic, data, limits.qos, retain and limits.retain)
            if limits.qos:
                self._in_flight[sent.mid] = on_answer
            else:
                self._loop.call_soon(self._answer_locally, socket, on_answer, _WRITTEN)
        socket.flush()

    def _answer_locally(self, socket: MqttSocket, on_answer: OnAnswer | None, code: ReasonCode) -> None:
        if on_answer and not socket.ended.done():
            _call(on_answer, code)

    def _ask(self, topic: str) -> None:
        if (socket := self._socket) is None or socket.ended.done():
            return
        if (options := self._topics.get(topic)) is None:
            _, packet_id = socket.client.unsubscribe(topic)
        elif self._broker.version == "5":
            _, packet_id = socket.client.subscribe(topic, options=options)
        else:
            _, packet_id = socket.client.subscribe(topic, options.QoS)
        self._asked[packet_id], self._last_asked[topic] = topic, packet_id
        socket.flush()

    async def _stay_connected(self) -> None:
        pauses = ReconnectPauses()
        while not self._closing:
            self._logged_in_at = None
            try:
                await self._connect_once()
            except Exception as error:
                if self._closing or self._learn(error):
                    continue
                self.error = error
                _call(self._on_down, explain(error))
                since = self._logged_in_at
                await asyncio.sleep(pauses.pause_s(error, since and self._loop.time() - since))

    def _learn(self, error: Exception) -> bool:
        """Returns whether a refused login is worth another attempt at once, with a plainer will."""
        before, code = self._learned, error.code if isinstance(error, Refused) else None
        if code == RETAIN_NOT_SUPPORTED:
            self._learned = replace(before, retain=False)
        elif code == QOS_NOT_SUPPORTED:
            self._learned = replace(before, qos=0)
        elif self._logged_in_at is not None:
            self._learned = Limits()  # The broker may come back with other settings.
        return self._logged_in_at is None and self._learned != before

    def _open(self, will: Will | None) -> Client:
        """Runs on its own thread. It reads the TLS files again, so a renewed certificate needs no restart."""
        broker, options = self._broker, dict[str, Any]()
        client = broker.new_client(self._client_id, persistent=self._persistent)
        client.manual_ack_set(True)
        client.max_inflight_messages = 0
        if will:
            client.will_set(will.topic, will.payload, self._learned.qos, will.retain and self._learned.retain)
        if broker.version == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = self._max_packet_bytes
            if self._persistent:
                properties.SessionExpiryInterval = _SESSION_EXPIRY_S
            options = {"clean_start": not self._persistent, "properties": properties}
        client.connect(broker.host, broker.port, self._keepalive_s, **options)
        return client

    async def _connect_once(self) -> None:
        """Always ends by raising the cause."""
        client = await connect(partial(self._open, self._will() if self._will else None))
        socket = MqttSocket(client)
        client.on_connect = socket.callback(partial(self._connack, socket))
        client.on_message = socket.callback(partial(self._message, socket))
        client.on_publish = socket.callback(partial(self._puback, socket))
        client.on_subscribe = socket.callback(self._suback)
        client.on_unsubscribe = socket.callback(self._unsuback)
        client.on_disconnect = socket.callback(_disconnect)
        try:
            await self._watch(socket)
            if self._closing:
                await self._loop.create_future()  # `close` still needs the socket, and then cancels this.
        finally:
            socket.close()
            self._socket = None
            for each in (
                self.granted,
                self.denied,
                self._asked,
                self._last_asked,
                self._in_flight,
                self._queue,
            ):
                each.clear()
        raise socket.ended.result() or (
            ClosedBeforeLogin() if self._logged_in_at is None else ConnectionError("the connection was lost")
        )

    async def _watch(self, socket: MqttSocket) -> None:
        client, opened_at = socket.client, self._loop.time()
        asked_at = opened_at
        while not socket.ended.done():
            now = self._loop.time()
            socket.run(client.loop_misc)
            if self._logged_in_at is None and now - opened_at > _LOGIN_S:
                socket.end(TimeoutError("it did not answer the login"))
            elif self._in_flight and now - self._progress_at > 2 * self._keepalive_s:
                socket.end(TimeoutError("it stopped acknowledging messages"))
            elif now - asked_at > _SUBSCRIBE_AGAIN_S:
                asked_at = now
                for topic in self.denied.difference(self._last_asked):
                    self._ask(topic)
            # The broker may have set another keepalive, and allows half of it for a late ping.
            await asyncio.wait([socket.ended], timeout=min(1, client.keepalive / 4 or 1))

    def _connack(self, socket: MqttSocket, _flags: Any, code: ReasonCode, announced: Properties) -> None:
        if code.is_failure:
            raise Refused("login refused", code)
        usual = _MAX_IN_FLIGHT if self._broker.version == "5" else Limits().in_flight
        self.limits = Limits(
            in_flight=min(getattr(announced, "ReceiveMaximum", usual), _MAX_IN_FLIGHT),
            qos=min(getattr(announced, "MaximumQoS", 1), self._learned.qos),
            retain=bool(getattr(announced, "RetainAvailable", True)) and self._learned.retain,
            packet_bytes=getattr(announced, "MaximumPacketSize", Limits().packet_bytes),
        )
        if not self.limits.qos:
            socket.client.on_publish = None
        self._socket, self._logged_in_at, self.error = socket, self._loop.time(), None
        for topic in (*self._unwanted, *self._topics):
            self._ask(topic)
        _call(self._on_up)

    def _suback(self, packet_id: int, codes: list[ReasonCode], _properties: Any) -> None:
        # Only the answer to the latest request for a topic counts.
        if (topic := self._answered_topic(packet_id)) in self._topics:
            self.granted.discard(topic)
            self.denied.discard(topic)
            (self.denied if codes[0].is_failure else self.granted).add(topic)
            _call(self._on_subscription, topic, codes[0])

    def _unsuback(self, packet_id: int, _codes: Any, _properties: Any) -> None:
        if topic := self._answered_topic(packet_id):
            self._unwanted.discard(topic)

    def _answered_topic(self, packet_id: int) -> str:
        """Empty if a later request for that topic has been sent."""
        topic = self._asked.pop(packet_id, "")
        if self._last_asked.get(topic) != packet_id:
            return ""
        del self._last_asked[topic]
        return topic

    def _puback(self, socket: MqttSocket, packet_id: int, code: ReasonCode, _properties: Any) -> None:
        on_answer = self._in_flight.pop(packet_id, None)
        self._progress_at = self._loop.time()
        if self._queue:
            self._send_queued(socket)
        if on_answer:
            _call(on_answer, code)

    def _message(self, socket: MqttSocket, message: MQTTMessage) -> None:
        def acknowledge() -> None:
            if not socket.ended.done():
                socket.client.ack(message.mid, message.qos)
                socket.flush()

        later = acknowledge if self._manual_ack else _ignore
        _call(self._on_message, Delivery(message.topic, bytes(message.payload), message.retain, later))
        if not self._manual_ack:
            # After the first step of any task that the callback has started, such as a command's commit.
            self._loop.call_soon(socket.run, acknowledge)


def _disconnect(flags: Any, code: ReasonCode, _properties: Any) -> None:
    if flags.is_disconnect_packet_from_server:
        raise Refused("it ended the connection", code)
    if code == "Keep alive timeout":
        raise TimeoutError("it stopped answering")


def _call(callback: Callable[..., None], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:
        log.exception("an MQTT callback failed")
