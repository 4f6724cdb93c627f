"""Time to the relay through the service's API and the chat's button, against a bare signed command."""

import json
import random
import secrets
import socket
import subprocess
import time
import uuid
from http.client import HTTPResponse

from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Action
from tests.benchmarks.figures import ratio
from tests.benchmarks.latency import to_relay, warm
from tests.support.programs import DOOR_GATEWAY, free_port, listening, running
from tests.support.store import toml
from tests.support.waiting import wait_for


def cloud(rig):
    store = rig.store()
    store.use_the_plans_pulse()
    service = Service(rig, warm(store.run_gateway()))
    ways = {
        "bare": lambda door: to_relay(store.open(door)),
        "api": service.by_api,
        "button": service.by_button,
    }
    chance, seconds = random.Random(0), {name: [] for name in ways}
    for _ in range(rig.plan.warm_up_rounds + rig.plan.floor_rounds // 2):
        for name in chance.sample(sorted(ways), len(ways)):
            door = store.locked_door()
            time.sleep(0.01 + chance.uniform(0, 0.05))
            seconds[name].append(ways[name](door))
    bare, api, button = (each[rig.plan.warm_up_rounds :] for each in seconds.values())
    yield ratio("The API, to relay on, against a bare command", 2.5, api, "bare", bare)
    yield ratio("The chat's button, to relay on, against a bare command", 4, button, "bare", bare)


class Service:
    """One process with both sides, on SQLite. The door reads passes, so the chat looks for an absence.

    Its key may not `inspect`, or it would fetch the store's past while the openings are timed.
    """

    def __init__(self, rig, store):
        self._rig, self._store, folder = rig, store, rig.folder / "service"
        folder.mkdir()
        (door,), key, ports = store.site.doors, rig.cloud.gateway_key.public(), (free_port(), free_port())
        record = Enrolment(gateway=store.id, doors=(door,), pass_doors=(door,), keys={key.kid: key})
        tables = {
            "fleet": {"listen": f"127.0.0.1:{ports[0]}"},
            "assistant": {
                "listen": f"127.0.0.1:{ports[1]}",
                "token_secret_file": "secret",
                "max_messages_per_minute": 600,
            },
            "gateways": {"url": rig.broker.url, "signing_key": "key", "enrolments": ["record"]},
        }
        for name, text in {
            "record": json.dumps(record.to_dict()),
            "key": json.dumps(
                rig.cloud.key.to_jwk() | {"actions": sorted(set(Action) - {Action.SET_KEYS, Action.INSPECT})}
            ),
            "secret": secrets.token_hex(32),
            "service.toml": toml(tables),
        }.items():
            (folder / name).touch(0o600)
            (folder / name).write_text(text)

        def command(words):
            return subprocess.check_output(
                [DOOR_GATEWAY, *words.split(), "-c", "service.toml"], cwd=folder, text=True
            ).strip()

        self._api_key = command("fleet add-key backend --role operator")
        command(f"assistant add-store west --gateway {store.id} --door {door} --time-zone UTC")
        command("assistant add-customer customer --phone 13800000000")
        command("assistant add-booking customer --store west")
        self._token = command("assistant token customer")
        log = rig.enter_context((folder / "log").open("w"))
        rig.enter_context(running(DOOR_GATEWAY, "fleet", "-c", folder / "service.toml", stderr=log))
        wait_for(lambda: all(map(listening, ports)), "the service", 60)
        self._api, self._chat = (
            rig.enter_context(socket.create_connection(("127.0.0.1", each))) for each in ports
        )
        wait_for(self._hears_the_store, "the store's status", 120)

    def by_api(self, door):
        path = f"/v1/gateways/{self._store.id}/doors/{door.name}/open"
        return self._open(door, self._api, path, self._api_key, {"sub": "booking-20481"})

    def by_button(self, door):
        return self._open(door, self._chat, "/v1/open", self._token, {"id": uuid.uuid4().hex})

    def _hears_the_store(self):
        _ask(self._chat, b"GET /healthz HTTP/1.1\r\nHost: service\r\n\r\n")  # An idle connection is closed.
        metrics = _ask(self._api, b"GET /metrics HTTP/1.1\r\nHost: service\r\n\r\n")
        return b"stores_online 1.0" in metrics

    def _open(self, door, connection, path, bearer, body):
        """The request is made in advance and sent on an open connection, as the bare command is."""
        content, releases = json.dumps(body), door.releases
        request = (
            f"POST {path} HTTP/1.1\r\nHost: service\r\nAuthorization: Bearer {bearer}\r\n"
            f"Idempotency-Key: {uuid.uuid4()}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n{content}"
        ).encode()
        sent_at = time.monotonic()
        answer = _ask(connection, request)
        assert door.releases == releases + 1, f"not one fresh release: {answer}"
        self._rig.next_result()
        return self._store.relay_on_at - sent_at


def _ask(connection, request):
    connection.sendall(request)
    response = HTTPResponse(connection)
    response.begin()
    return response.read()
