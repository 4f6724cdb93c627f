"""A real gateway with its MQTT transport, on the service's virtual time."""

import asyncio
import json
import shutil
import uuid
from enum import StrEnum
from unittest import mock

from gateway.common.broker import Broker
from gateway.edge.commands.report_process import ReportProcess
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.gateway import Gateway
from gateway.edge.journal.state_files import KEYS_FILE, LOCKDOWN_FILE
from gateway.edge.reports.maker import ReportMaker
from gateway.edge.reports.process import answer
from gateway.edge.system.clock import Clock
from gateway.edge.transports.mqtt import MqttTransport
from gateway.protocol import tokens
from gateway.protocol.codes import encrypt_code
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action, Alarm, EventName, Kind
from tests.cloud.simulation.network import Message
from tests.cloud.simulation.processes import Process
from tests.simulation import world
from tests.simulation.world import World, read
from tests.support.waiting import until

# Somebody with a key of their own, who reaches a store over HTTPS.
TECHNICIAN = PrivateKey.generate("technician-1", actions=set(Action) - {Action.SET_KEYS})
RECOVERY = PrivateKey.generate("recovery-1", actions=[Action.SET_KEYS])
PULSE_S = 0.2


class _Reports(ReportProcess):
    """Makes the pages in the gateway's own process."""

    def _exchange(self, message):
        maker = ReportMaker(self._config_file, self._config_text)
        return json.loads(json.dumps(answer(maker, json.loads(json.dumps(message)))))


class Store(World):
    """Each door has a lock sensor, a contact and a reader of the door's name. Use none of `World`'s waits.

    While it is `deaf`, its commands are put in `unheard`, and `hear` delivers one late.
    While it is `mute`, the broker loses its results and events.
    """

    def __init__(self, network, name, service_key, doors=("front",), driver="waveshare", **door):
        self.network, self.name = network, name
        self.client_id, self.transport = f"door-gateway-{name}", None
        self.deaf = self.mute = False
        self.last_stop = None  # what the system tells the next process of the last one's end
        self.unheard, self.commands = [], {}
        tables = {
            each: {
                "board": "main",
                "relay": number,
                "pulse_s": PULSE_S,
                "max_opens_per_minute": 10**6,
                "continuous_duty": True,
                "forced_alarm": True,
                "lock_sensor": {"input": 2 * number - 1, "released_when": "on"},
                "door_contact": {"input": 2 * number, "open_when": "off"},
                **door,
            }
            for number, each in enumerate(doors, 1)
        }
        boards = {"main": {"driver": driver, "link": "/dev/simulated", "poll_s": 1}}
        readers = {each: {"doors": [each], "digits": "pin"} for each in doors}
        with mock.patch.object(world, "Time", return_value=network.time):
            super().__init__(boards, tables, gateway={"id": name}, readers=readers)
        self.key = PrivateKey.generate("gateway-1")
        self.trust(service_key)
        self.doors = self.site.doors
        network.filters.append(self._passes)

    @property
    def enrolment(self):
        doors = list(self.doors)
        keys = [self.key.public().to_jwk()]
        return {"gateway": self.name, "doors": doors, "pass_doors": doors, "keys": keys}

    @property
    def connected(self):
        return bool(self.gateway and self.transport.subscribed)

    def trust(self, service_key):
        """In its configuration, from the next start on."""
        self.trusted = TrustedKeys({key.kid: key.public() for key in (service_key, TECHNICIAN, RECOVERY)})

    async def switch_on(self):
        self.launch()
        await until(lambda: self.gateway, "the gateway")
        await asyncio.sleep(0.1)
        return self

    # What happens to it

    def switch_off(self):
        self.crash(None, relock=False)

    def disconnect(self, *, will=True):
        """Without a `will`, the broker notices only when the keepalive runs out."""
        self.network.unreachable.add(self.client_id)
        for client in self.network.clients():
            if client.id == self.client_id:
                (self.network.hang_up if will else self.network.cut)(client)

    def reconnect(self):
        self.network.unreachable.discard(self.client_id)

    def image(self):
        """A copy of `state_dir`."""
        files = (path for path in self.state_dir.iterdir() if not path.name.endswith("-shm"))
        return {path.name: path.read_bytes() for path in files}

    async def put_back(self, image):
        self.switch_off()
        shutil.rmtree(self.state_dir)
        self.state_dir.mkdir()
        for name, content in image.items():
            (self.state_dir / name).write_bytes(content)
        await asyncio.sleep(1)
        await self.switch_on()

    async def wipe(self):
        await self.put_back({})

    def hear(self, message):
        self.network.route(message)

    def publish(self, leaf, token):
        self.network.route(Message(f"doors/{self.name}/{leaf}", token.encode(), retain=leaf == "status"))

    def send_again(self, seq):
        """Or as it would have, had the broker not lost it."""
        token = self.stored()[seq - 1]
        self.publish("events" if "event" in read(token) else "results", token)

    def send_status(self, **claims):
        """Now, instead of within 30 s. With `claims`, as another release or a larger store would."""
        self.publish("status", tokens.sign(Kind.STATUS, self.gateway.status() | claims, self.key))

    def event(self, name, **claims):
        """The gateway records an event that nothing at its doors has caused."""
        known = {each.value: each for each in (*EventName, *Alarm)}
        name = known.get(name) or StrEnum("OfANewerRelease", [name])(name)
        self.gateway.recorder.event(name, **claims)

    def announce(self, features):
        """Its statuses list only these from now on, as an older release's would."""
        self.gateway._features = features
        self.gateway.recorder.changed()

    async def force(self, door="front"):
        self.doors[door].force()
        await self._has_alarm(door, "forced_open", True)

    async def close(self, door="front"):
        self.doors[door].close()
        await self._has_alarm(door, "forced_open", False)

    async def leave_open(self, door="front"):
        await self.order("open", door)
        assert self.doors[door].push()
        await self._has_alarm(door, "held_open", True)

    async def _has_alarm(self, door, name, active):
        await until(lambda: (name in self.gateway.status()["doors"][door]["alarms"]) == active, name, 40)
        await asyncio.sleep(0.02)

    async def order(self, action, door=None, *, key=TECHNICIAN, **claims):
        """A command of another sender. Returns the answer's claims, or None if there is none."""
        if "code" in claims and self.gateway:
            claims["code"] = encrypt_code(claims["code"], self.gateway.signer.enc_key.as_dict(private=False))
        token = self.sign(action, door, key=key, aud=self.name, jti=uuid.uuid4().hex, **claims)
        delivery, life = self.submit(token, key=key), self.gateway
        await until(lambda: delivery.answer or delivery.refusal or not life or self.gateway is not life)
        return delivery.answer

    # What it did

    async def opens(self, code, door="front"):
        """Whether the lock releases for a PIN or a pass."""
        before = self.doors[door].releases
        self.readers[door].send("pin" if code.isdigit() else "pass", code)
        await asyncio.sleep(PULSE_S + 0.3)
        return self.doors[door].releases > before

    async def opens_for(self, key=TECHNICIAN, door="front"):
        """Whether the lock releases for a command."""
        before = self.doors[door].releases
        await self.order("open", door, key=key)
        await asyncio.sleep(PULSE_S + 0.3)
        return self.doors[door].releases > before

    @property
    def records(self):
        """The claims of what its journal has."""
        return [read(token) for token in self.stored()]

    def doors_granted_to(self, sub):
        live = f"sub = '{sub}' AND ends_at > {self.true_time()}"
        return set(self._column(f"SELECT door FROM grants WHERE {live}"))

    @property
    def releases(self):
        return sum(door.releases for door in self.doors.values())

    @property
    def acted(self):
        """The commands from the broker that its journal has as confirmed."""
        confirmed = [each.get("command_id") for each in self.records if each.get("outcome") == "confirmed"]
        return [self.commands[each] for each in confirmed if each in self.commands]

    def _passes(self, message):
        _, name, leaf = message.topic.split("/")
        if name != self.name:
            return True
        if leaf != "commands":
            return leaf == "status" or not self.mute
        claims = read(message.payload.decode())
        self.commands[claims.get("jti")] = claims
        if self.deaf:
            self.unheard.append(message)
        return not self.deaf

    def _spawn(self, work):
        with mock.patch.object(world, "Loop", Process):
            super()._spawn(work)

    async def _serve(self, life):
        gateway = Gateway(
            self.config,
            key=self.key,
            trusted=KEYS_FILE.load(self.state_dir) or self.trusted,
            lockdown=LOCKDOWN_FILE.load(self.state_dir) or {},
            drivers=self._drivers(),
            clock=Clock(
                self.config.gateway.clock,
                wall=lambda: self.true_time() + self.clock_error_s,
                since_synchronised=lambda: 0.0 if self.synchronised else None,
                uptime=lambda: ("boot", self.now),
                read_hardware=self.battery_clock.read,
            ),
            readers=self.readers,
            disk=self.disk,
            opener=self.disk.connect,
        )
        self._journal = gateway.journal
        gateway.tasks.failed.add_done_callback(lambda failed: self.errors.append(failed.result()))
        await gateway.start(self.last_stop)
        gateway.reports.make = _Reports(gateway.settings, self._folder / "gateway.toml", "").page
        self.transport = MqttTransport(
            self.config.mqtt,
            Broker(self.config.mqtt.url),
            dispatcher=gateway.dispatcher,
            outbox=gateway.outbox,
            status=gateway.status,
            signer=gateway.signer,
            recorder=gateway.recorder,
            tasks=gateway.tasks,
        )
        await self.transport.start()
        self.gateway, life.ready_at = gateway, self.now
