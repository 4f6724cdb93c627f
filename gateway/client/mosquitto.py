"""A connection that sends commands to mosquitto's dynamic security plugin."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from gateway.common.broker import Broker
from gateway.common.mqtt import Delivery, MqttConnection
from gateway.errors import UserError

Command = dict[str, Any]
Send = Callable[[list[Command]], Awaitable[list[Command]]]

_TOPIC = "$CONTROL/dynamic-security/v1"
_ANSWER_WITHIN_S = 8
_NO_PLUGIN = "check that mosquitto has the dynamic security plugin, and that username is its admin"


class Disconnected(UserError):
    """The broker was not reached, refused the login, or hung up."""


@contextlib.asynccontextmanager
async def controlling(url: str, **login: Any) -> AsyncIterator[Send]:
    """Gives a function that sends a batch and returns its answers. `login` is as for `Broker`.

    Both raise UserError.
    """
    news: asyncio.Queue[Any] = asyncio.Queue()

    def answered(delivery: Delivery) -> None:
        news.put_nowait(json.loads(delivery.payload)["responses"])

    async def wait_for(wanted: Callable[[Any], object]) -> Any:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                while not isinstance(each := await news.get(), UserError):
                    if wanted(each):
                        return each
                raise each
        raise UserError(f"the broker does not answer about logins; {_NO_PLUGIN}")

    async def send(commands: list[Command]) -> list[Command]:
        # Every admin gets every answer.
        ours = uuid.uuid4().hex
        batch = [each | {"correlationData": ours} for each in commands]
        connection.publish(_TOPIC, json.dumps({"commands": batch}))
        return list(await wait_for(lambda answers: answers and answers[0].get("correlationData") == ours))

    refused = UserError(f"the broker does not let the service manage logins; {_NO_PLUGIN}")
    connection = MqttConnection(
        Broker(url, **login),
        client_id=f"door-logins-{uuid.uuid4().hex[:11]}",
        keepalive_s=30,
        max_packet_bytes=16 << 20,
        on_message=answered,
        on_subscription=lambda _, code: news.put_nowait(refused if code.is_failure else None),
        on_down=lambda cause: news.put_nowait(Disconnected(f"the broker's logins are out of reach: {cause}")),
    )
    connection.subscribe(f"{_TOPIC}/response")
    connection.start()
    try:
        await wait_for(lambda _: connection.granted)
        yield send
    finally:
        await connection.close()
