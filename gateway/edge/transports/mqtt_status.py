"""The status topic: the state on each change, the will, and the last status before a stop."""

import asyncio
from collections.abc import Callable

from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.backoff import Backoff
from gateway.common.mqtt import MqttConnection, Will
from gateway.common.mqtt_failures import PACKET_TOO_LARGE, ClosedBeforeLogin, Refused
from gateway.edge.config.site import MAX_STATUS_BYTES
from gateway.edge.events.signer import MessageSigner
from gateway.edge.system.tasks import Wakeup
from gateway.protocol.names import Kind
from gateway.protocol.tokens import Claims

STATUS_EVERY_S = 30
_DELAY_S, _DELAY_PER_DOOR_S = 0.05, 0.001
_FIRST_RETRY_S = 1.0
# MQTT allows a will 65,535 bytes, and some brokers allow that much for the whole login.
_MAX_WILL_BYTES, _SHORT_WILL_BYTES = 60_000, 1000


class StatusPublisher:
    """One status is in flight at a time, so a slow link never carries a queue of old ones."""

    def __init__(
        self,
        status: Callable[[], Claims],
        signer: MessageSigner,
        connection: MqttConnection,
        topic: str,
        *,
        retain: bool,
        on_answer: Callable[[ReasonCode], None],
    ) -> None:
        self._status, self._signer, self._connection, self._topic = status, signer, connection, topic
        self._retain, self._on_answer = retain, on_answer
        self._loop = asyncio.get_running_loop()
        self._wakeup = Wakeup()
        self._online = self._in_flight = self._changed = False
        self._shown: Claims | None = None
        self._due_at = 0.0
        self._backoff = Backoff(_FIRST_RETRY_S, STATUS_EVERY_S)

    def set_online(self, online: bool) -> None:
        self._online, self._in_flight, self._shown, self._due_at = online, False, None, 0.0
        self._wakeup.wake()

    def will(self) -> Will:
        # A broker announces its size limit only after the login, and may just hang up on one that exceeds it.
        error = self._connection.error
        suspect = isinstance(error, ClosedBeforeLogin) or (
            isinstance(error, Refused) and error.code == PACKET_TOO_LARGE
        )
        return Will(
            self._topic, self._offline(_SHORT_WILL_BYTES if suspect else _MAX_WILL_BYTES), self._retain
        )

    def publish_offline(self) -> None:
        self._connection.publish(self._topic, self._offline(self._max_bytes()), retain=self._retain)

    async def run(self) -> None:
        while True:
            ready = self._online and not self._in_flight
            if not ready or not (self._changed or self._loop.time() >= self._due_at):
                await self._wakeup.sleep(self._due_at - self._loop.time() if ready else None)
                continue
            if self._changed and self._shown:
                # Changes come in bursts, and a result should not queue behind them. A status costs time
                # and traffic for each door, so a large store sends fewer.
                await asyncio.sleep(max(_DELAY_S, _DELAY_PER_DOOR_S * len(self._shown["doors"])))
            if self._online:
                self._publish()

    def note_change(self) -> None:
        if not self._changed:
            self._changed = True
            self._wakeup.wake()

    def _publish(self) -> None:
        status, now = self._status(), self._loop.time()
        shown, self._changed = {**status, "iat": None, "seq": None}, False
        if shown != self._shown or now >= self._due_at:
            self._shown, self._due_at, self._in_flight = shown, now + STATUS_EVERY_S, True
            token = self._sign_within(status, self._max_bytes())
            self._connection.publish(self._topic, token, retain=self._retain, on_answer=self._answered)

    def _answered(self, code: ReasonCode) -> None:
        self._in_flight = False
        if code.is_failure:
            self._due_at = self._loop.time() + self._backoff.failed()
        else:
            self._backoff.reset()
        self._wakeup.wake()
        self._on_answer(code)

    def _max_bytes(self) -> int:
        return min(MAX_STATUS_BYTES, self._connection.max_payload_bytes(self._topic))

    def _offline(self, max_bytes: int) -> str:
        """The status of a gateway that is gone, and so knows nothing of its doors."""
        status = self._status()
        for door in status["doors"].values():
            door.update(lock="unknown", contact="unknown")
        return self._sign_within({**status, "readers": None, "online": False}, max_bytes)

    def _sign_within(self, status: Claims, max_bytes: int) -> str:
        """One that is too large loses its lists of ids and its quiet doors, and then all its doors."""
        sign = self._signer.sign
        if len(token := sign(Kind.STATUS, status)) <= max_bytes:
            return token
        notable = {
            name: door for name, door in status["doors"].items() if door["alarms"] or door["mode"] != "normal"
        }
        partial = {**status, "partial": True, "key_ids": None, "lockdowns": None}
        if len(token := sign(Kind.STATUS, {**partial, "doors": notable})) <= max_bytes:
            return token
        return sign(Kind.STATUS, {**partial, "doors": {}})
