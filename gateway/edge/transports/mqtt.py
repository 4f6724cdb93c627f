"""Commands in; results, events and status out, through a broker."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.broker import Broker
from gateway.common.mqtt import Delivery, MqttConnection
from gateway.common.mqtt_failures import ClosedBeforeLogin, publish_advice
from gateway.edge.commands.dispatcher import Dispatcher
from gateway.edge.commands.job import Answer
from gateway.edge.config.transports import MqttSettings
from gateway.edge.events.outbox import Outbox
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.signer import MessageSigner
from gateway.edge.journal.journal import Record
from gateway.edge.system.tasks import Tasks
from gateway.edge.transports.link_history import LinkHistory
from gateway.edge.transports.mqtt_probe import DeliveryProbe, ProbeReport
from gateway.edge.transports.mqtt_status import StatusPublisher
from gateway.protocol.tokens import Claims, TokenRejected

log = logging.getLogger(__name__)

# Well over a token, so that an oversized command is reported. An MQTT 5 broker drops larger ones for us.
MAX_PACKET_BYTES = 256 * 1024
NO_QOS = "it allows only QoS 0, so a result or event that is on its way when the link fails is lost"
NO_RETAIN = "it retains no message, so a new subscriber waits up to 30 s for the status"
_WILL_ADVICE = (
    "check the port, TLS and cert_file, and set will = false or retain = false if the broker allows no will "
    "or no retained message"
)
_MAX_UNANSWERED = 1024
_OFFLINE_STATUS_S = 1.5


class MqttTransport:
    def __init__(
        self,
        settings: MqttSettings,
        broker: Broker,
        *,
        dispatcher: Dispatcher,
        outbox: Outbox,
        status: Callable[[], Claims],
        signer: MessageSigner,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self.subscribed = False
        self.problem: str | None = None
        self._broker, self._settings = broker, settings
        self._dispatcher, self._outbox, self._tasks = dispatcher, outbox, tasks
        self._problems: dict[str, str] = {}  # with the connection, or by the topic that is refused
        topic = partial(broker.topic, signer.gateway_id)
        self._commands, self._results, self._events = topic("commands"), topic("results"), topic("events")
        self._connection: MqttConnection = MqttConnection(
            broker,
            client_id=settings.client_id or f"door-gateway-{signer.gateway_id}",
            keepalive_s=settings.keepalive_s,
            max_packet_bytes=MAX_PACKET_BYTES,
            will=(lambda: self._status.will()) if settings.will else None,
            on_message=self._on_message,
            on_subscription=self._on_subscription,
            on_down=self._on_down,
        )
        self._status: StatusPublisher = StatusPublisher(
            status,
            signer,
            self._connection,
            topic("status"),
            retain=settings.retain,
            on_answer=partial(self._on_answer, topic("status"), None),
        )
        self._probe = DeliveryProbe(self._connection, self._commands, broker.version)
        self._history = LinkHistory(recorder, tasks)
        recorder.on_change.append(self._status.note_change)

    async def start(self) -> None:
        self._status_task = self._tasks.spawn(self._status.run())
        # Otherwise a live message that the broker has retained would arrive without the flag.
        self._connection.subscribe(self._commands, retain_as_published=True)
        self._connection.start()

    async def stop(self) -> None:
        self._status_task.cancel()
        if self.subscribed:
            self._status.publish_offline()
            for _ in range(round(_OFFLINE_STATUS_S / 0.01)):
                if not self._connection.unanswered and self._outbox.idle:
                    break
                await asyncio.sleep(0.01)
        # The will is right if the last status did not arrive.
        await self._connection.close(publish_will=bool(self._connection.unanswered))
        self.subscribed = False
        self._outbox.disconnected()

    async def probe(self) -> ProbeReport | None:
        """Tests whether commands can arrive, for `doctor`. None while not subscribed."""
        return await self._probe.run(may_send=self._settings.test_delivery) if self.subscribed else None

    def _on_subscription(self, topic: str, code: ReasonCode) -> None:
        if code.is_failure:
            cause = f"subscription to {topic} refused ({code}); check the broker's ACL"
            self._complain("connection", cause)
            self._history.down(cause)
            return
        self._log(logging.INFO, "connected")
        if not self._connection.limits.qos:
            self._log(logging.WARNING, NO_QOS)
        if self._settings.retain and not self._connection.limits.retain:
            self._log(logging.WARNING, NO_RETAIN)
        self.subscribed = True
        self._problems, self.problem = {}, None
        self._status.set_online(True)
        self._outbox.connected(self._publish_record)
        self._history.up()

    def _on_down(self, cause: str) -> None:
        self.subscribed = False
        self._status.set_online(False)
        self._probe.note_disconnect()
        self._outbox.disconnected()
        if self._settings.will and isinstance(self._connection.error, ClosedBeforeLogin):
            cause = f"{cause}; {_WILL_ADVICE}"
        self._complain("connection", cause)
        self._problems = {"connection": cause}
        self._history.down(cause)

    def _on_message(self, delivery: Delivery) -> None:
        # Some brokers deliver retained messages of topics that were never asked for.
        if delivery.topic != self._commands:
            return
        self._probe.note_delivery(delivery)
        if delivery.payload:
            try:
                answering = self._dispatcher.submit(delivery.payload, "mqtt", retained=delivery.retained)
            except TokenRejected:
                return
            answering.add_done_callback(self._publish_answer)

    def _publish_answer(self, answering: asyncio.Future[Answer]) -> None:
        if answering.cancelled() or answering.exception() or answering.result().just_stored:
            return
        # These do not go through the outbox: a sender that misses one asks again.
        if self._connection.unanswered < _MAX_UNANSWERED:
            on_answer = partial(self._on_answer, self._results, None)
            self._connection.publish(self._results, answering.result().token, on_answer=on_answer)

    def _publish_record(self, record: Record) -> None:
        topic = self._results if record.is_result else self._events
        self._connection.publish(topic, record.token, on_answer=partial(self._on_answer, topic, record))

    def _on_answer(self, topic: str, record: Record | None, code: ReasonCode) -> None:
        if refused := code.is_failure:
            self._complain(
                topic, f"it refuses what the gateway publishes on {topic} ({code}); {publish_advice(code)}"
            )
        elif self._problems.pop(topic, None):
            self.problem = next(iter(self._problems.values()), None)
            self._log(logging.INFO, f"it takes messages on {topic} again")
        if record:
            self._outbox.acknowledged(record, taken=not refused)

    def _complain(self, about: str, problem: str) -> None:
        if problem != self._problems.get(about):
            self._log(logging.WARNING, problem)
        self.problem = self._problems[about] = problem

    def _log(self, level: int, text: str) -> None:
        log.log(level, "broker %s:%d: %s", self._broker.host, self._broker.port, text)
