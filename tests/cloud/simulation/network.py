"""An MQTT broker and the network around it, on virtual time.

It takes the place of paho's client and its socket, so `MqttConnection` and all above it are real.
"""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

LATENCY_S = 0.005
_SUCCESS = ReasonCode(PacketTypes.PUBACK)


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    mid: int = 0
    qos: int = 1


@dataclass
class _Session:
    client: "_Client | None" = None
    topics: dict = field(default_factory=dict)  # whether each keeps the retain flag
    unacknowledged: dict = field(default_factory=dict)


class Network:
    """Each of `filters` is given a published message. If one returns False, the broker loses it.

    Each of `listeners` is given a client's id and a message that has reached that client.
    """

    def __init__(self, time):
        self.time, self.up, self.filters, self.listeners = time, True, [], []
        self.unreachable = set()  # the ids of clients
        self._sessions, self._retained, self._ids = {}, {}, itertools.count(1)

    @contextlib.contextmanager
    def installed(self):
        async def connect(attempt):
            await asyncio.sleep(2 * LATENCY_S)
            return attempt()

        def new_client(_broker, client_id, *, persistent):
            return _Client(self, client_id, persistent)

        with (
            mock.patch.multiple("gateway.common.mqtt", connect=connect, MqttSocket=_Socket),
            mock.patch("gateway.common.broker.Broker.new_client", new_client),
        ):
            yield

    def clients(self):
        return [session.client for session in self._sessions.values() if session.client]

    def stop(self, *, forget=False):
        """The broker is killed, so it sends no will."""
        self.up = False
        for client in self.clients():
            client.will = None
            self.hang_up(client)
        if forget:
            self._sessions, self._retained = {}, {}

    def start(self):
        self.up = True

    def cut(self, client):
        """Nothing passes any more, and each end learns that only from its keepalive."""
        client.silent = True
        self.time.after(1.5 * client.keepalive, self.hang_up, client)

    def hang_up(self, client):
        client.tell(client.lose_connection, even_if_silent=True)
        session = self._sessions.get(client.id)
        if session and session.client is client:
            session.client = None
            if not client.persistent:
                del self._sessions[client.id]
            if client.will:
                self.route(client.will)

    def route(self, message):
        if message.retain:
            self._retained[message.topic] = message
        for session in self._sessions.values():
            flags = [flag for each, flag in session.topics.items() if topic_matches_sub(each, message.topic)]
            if flags:
                self._send(session, message._replace(retain=message.retain and any(flags)))

    def _send(self, session, message):
        message = message._replace(mid=next(self._ids))
        session.unacknowledged[message.mid] = message
        if session.client:
            session.client.tell(session.client.receive, message)

    def log_in(self, client):
        if not self.up:
            return self.hang_up(client)
        if (earlier := self._sessions.get(client.id)) and earlier.client:
            self.hang_up(earlier.client)
        session = self._sessions.setdefault(client.id, _Session())
        session.client = client
        client.tell(client.on_connect, None, _SUCCESS, None)
        for message in session.unacknowledged.values():
            client.tell(client.receive, message)
        return None

    def take(self, client, handle, *arguments):
        if (session := self._sessions.get(client.id)) and session.client is client:
            handle(session, *arguments)

    def publish(self, session, message):
        if all(passes(message) for passes in self.filters):
            self.route(message)
        session.client.tell(session.client.on_publish, message.mid, _SUCCESS, None)

    def subscribe(self, session, mid, topic, retain_as_published):
        session.topics[topic] = retain_as_published
        session.client.tell(session.client.on_subscribe, mid, [_SUCCESS], None)
        for message in self._retained.values():
            if topic_matches_sub(topic, message.topic):
                self._send(session, message)

    def unsubscribe(self, session, mid, topic):
        session.topics.pop(topic, None)
        session.client.tell(session.client.on_unsubscribe, mid, [_SUCCESS], None)


class _Client:
    """What `MqttConnection` uses of paho's client."""

    def __init__(self, network, client_id, persistent):
        self.network, self.id, self.persistent = network, client_id, persistent
        self.loop, self.will, self.silent, self.socket = asyncio.get_running_loop(), None, False, None
        self._ids = itertools.count(1)

    def manual_ack_set(self, _manual):
        pass

    def loop_misc(self):
        pass

    def will_set(self, topic, payload, _qos, retain):
        self.will = Message(topic, payload.encode(), retain)

    def connect(self, _host, _port, keepalive, **_):
        if not self.network.up or self.id in self.network.unreachable or getattr(self.loop, "cut_off", False):
            raise ConnectionRefusedError(111, "Connection refused")
        self.keepalive = keepalive
        self.network.time.after(LATENCY_S, self.network.log_in, self)

    def publish(self, topic, data, _qos, retain):
        self._write(self.network.publish, Message(topic, data, retain, mid := next(self._ids)))
        return SimpleNamespace(mid=mid)

    def subscribe(self, topic, options):
        self._write(self.network.subscribe, mid := next(self._ids), topic, options.retainAsPublished)
        return 0, mid

    def unsubscribe(self, topic):
        self._write(self.network.unsubscribe, mid := next(self._ids), topic)
        return 0, mid

    def ack(self, mid, _qos):
        self._write(lambda session: session.unacknowledged.pop(mid, None))

    def close(self):
        if not self.silent:
            self.network.time.after(LATENCY_S, self.network.hang_up, self)

    def tell(self, handler, *arguments, even_if_silent=False):
        if even_if_silent or not self.silent:
            self.loop.call_later(LATENCY_S, self.socket.run, lambda: handler(*arguments))

    def receive(self, message):
        for listener in self.network.listeners:
            listener(self.id, message)
        self.on_message(message)

    def lose_connection(self):
        self.socket.end()

    def _write(self, handle, *arguments):
        if not self.silent:
            self.network.time.after(LATENCY_S, self.network.take, self, handle, *arguments)


class _Socket:
    """What `MqttConnection` uses of `MqttSocket`."""

    def __init__(self, client):
        self.client, self.ended, client.socket = client, client.loop.create_future(), self

    def callback(self, handler):
        return handler

    def flush(self):
        pass

    def run(self, work):
        if not self.ended.done():
            work()

    def end(self, error=None):
        if not self.ended.done():
            self.ended.set_result(error)

    async def finish(self, *, disconnect):
        self.end()
        if disconnect:
            self.client.will = None
        await asyncio.sleep(2 * LATENCY_S)

    def close(self):
        self.end()
        self.client.close()
