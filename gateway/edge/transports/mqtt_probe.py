"""Finding out whether the broker delivers commands. A granted subscription does not prove it.

The test message is empty and not retained. Every release of the gateway ignores it, so it opens nothing.
"""

import asyncio
import contextlib
from typing import Literal, TypedDict

from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.mqtt import Delivery, MqttConnection

ARRIVAL_S = 3.0
_RECENT_S = 60


class ProbeReport(TypedDict):
    # withheld: the broker took the test message and did not deliver it.
    # forbidden: it refused the test message, or hung up on it.
    # silent: nothing arrived, and the broker gave no reason.
    test: Literal["arrived", "withheld", "forbidden", "silent", "not_needed"]
    last_command_s: int | None  # how long ago, in this login
    qos: int
    retain: bool


class DeliveryProbe:
    def __init__(self, connection: MqttConnection, topic: str, version: str) -> None:
        self._connection, self._topic, self._version = connection, topic, version
        self._loop = asyncio.get_running_loop()
        self._command_at: float | None = None
        self._waiting: list[asyncio.Future[bool]] = []  # whether the test message arrived

    def note_delivery(self, delivery: Delivery) -> None:
        """Call with each message on the topic."""
        if delivery.payload:
            self._command_at = self._loop.time()
        else:
            self._settle(True)

    def note_disconnect(self) -> None:
        self._command_at = None
        self._settle(False)

    async def run(self, *, may_send: bool = True) -> ProbeReport:
        """Call while subscribed."""
        limits = self._connection.limits
        age_s = None if self._command_at is None else round(self._loop.time() - self._command_at)
        report = ProbeReport(test="not_needed", last_command_s=age_s, qos=limits.qos, retain=limits.retain)
        # Some brokers hang up on a forbidden message, so none is sent without need.
        if not may_send or (age_s is not None and age_s < _RECENT_S):
            return report
        report["test"] = "silent"

        def answered(code: ReasonCode) -> None:
            if code.is_failure:
                self._settle(False)
            elif self._version == "5" and limits.qos:  # Otherwise a refusal looks like success.
                report["test"] = "withheld"

        self._waiting.append(arrived := self._loop.create_future())
        self._connection.publish(self._topic, "", on_answer=answered)
        with contextlib.suppress(TimeoutError):
            report["test"] = "arrived" if await asyncio.wait_for(arrived, ARRIVAL_S) else "forbidden"
        return report

    def _settle(self, arrived: bool) -> None:
        while self._waiting:
            if not (waiter := self._waiting.pop()).done():
                waiter.set_result(arrived)
