"""Any number of stores on one MQTT connection. They verify and sign as a gateway does, but have no doors."""

import collections
import time
import uuid

from joserfc.jwk import ECKey

from gateway.common.broker import Broker
from gateway.common.mqtt import MqttConnection
from gateway.protocol import tokens
from gateway.protocol.codes import decrypt_code
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action, Kind

_ECHOED = ("action", "door", "sub", "credential", "schedule_version", "config_version")
_FEATURES = ["configure", "grant", "inspect", "pass", "revoke", "set_schedule"]
_PAGE = 50


class SimulatedStore:
    """Change these to make faults:

    deaf: commands are put in `unheard`, and `hear` delivers one late.
    mute: it acts, but publishes no result or event.
    answer: claims that replace the outcome of the next commands, by action.
    """

    def __init__(self, network, name, doors=("front",)):
        self.network, self.name = network, name
        self.key = PrivateKey.generate("gateway-1")
        self.enrolment = {"gateway": name, "doors": list(doors), "keys": [self.key.public().to_jwk()]}
        self.online, self.deaf, self.mute = True, False, False
        self.unheard, self.answer = [], {}
        self.releases = collections.Counter()  # by `sub`
        self.features = _FEATURES
        self.digest = (
            None  # With one, it reports that it holds nothing. Without, it is of an earlier release.
        )
        self._enc_key = None
        self.lose_journal()

    def lose_journal(self):
        self.epoch, self.began_at = uuid.uuid4().hex, time.time() - 1
        self.records, self.acted, self._results = [], [], {}
        self.doors = {
            door: {"lock": "locked", "contact": "closed", "mode": "normal", "alarms": []}
            for door in self.enrolment["doors"]
        }
        self.alarms, self.grants, self.config_version = [], {}, 0

    def status(self, **claims):
        state = {"doors": self.doors, "alarms": self.alarms, "config_version": self.config_version}
        place = {"epoch": self.epoch, "seq": len(self.records)}
        about = {"online": True, "version": "1.0", "clock_trusted": True, "features": self.features}
        about |= {"digest": self.digest, "key_ids": list(self.network.trusted)} if self.digest else {}
        return {"iss": self.name, "iat": time.time(), **about, **place, **state, **claims}

    def send_status(self, **claims):
        self.online = claims.get("online", True)
        self._publish("status", tokens.sign(Kind.STATUS, self.status(**claims), self.key), retain=True)

    def send_will(self):
        self.send_status(online=False)

    def event(self, name, **claims):
        return self._store(Kind.EVENT, "events", {"event": name, **claims})

    def alarm(self, name, active, door="front"):
        self.doors[door]["alarms"] = sorted(
            {*self.doors[door]["alarms"]} - {name} | ({name} if active else set())
        )
        return self.event(name, active=active, door=door)

    def send_again(self, seq):
        leaf, token = self.records[seq - 1]
        self._publish(leaf, token)

    def hear(self, payload):
        token = tokens.parse(payload, Kind.COMMAND)
        try:
            token.verify(self.network.trusted)
        except tokens.TokenRejected:
            return
        command = token.claims
        result = {"command_id": command["jti"], **{name: command.get(name) for name in _ECHOED}}
        if command["jti"] in self._results:
            if not self.mute:
                self.send_again(self._results[command["jti"]])
        elif unstored := self._unstored_answer(command):
            self._publish("results", self._sign(Kind.RESULT, result | unstored))
        else:
            self._results[command["jti"]] = self._store(Kind.RESULT, "results", result | self._act(command))

    def _unstored_answer(self, command):
        if command["action"] == Action.STATUS:
            self._enc_key = self._enc_key or ECKey.generate_key("P-256")
            return {
                "outcome": "confirmed",
                "status": self.status(enc_key=self._enc_key.as_dict(private=False)),
            }
        if command.get("report") == "holdings":
            keys = [key.to_jwk() for key in self.network.trusted.values()]
            page = {"digest": self.digest, "epoch": self.epoch, "began_at": self.began_at, "keys": keys}
            page |= {name: {} for name in ("lockdowns", "schedules", "settings", "reads")}
            page |= {"doors": list(self.doors), "sum": "0", "config_version": 0, "keys_version": 0}
            return {"outcome": "confirmed", "report": page}
        if command["action"] == Action.INSPECT:
            after = command["query"]["after_seq"]
            following = {"after_seq": after + _PAGE} if after + _PAGE < len(self.records) else None
            page = {
                "messages": [token for _, token in self.records[after : after + _PAGE]],
                "next": following,
            }
            return {"outcome": "confirmed", "report": page}
        if command["exp"] < self.began_at:
            return {"outcome": "unknown", "reason": "journal_lost"}
        answer = self.answer.get(command["action"], {})
        return answer if answer.get("reason") == "journal_unavailable" else None

    def _act(self, command):
        action, door = command["action"], command.get("door")
        if command["exp"] <= max(command["iat"], time.time()):
            return {"outcome": "failed", "reason": "expired"}
        if action in self.answer:
            return self.answer[action]
        self.acted.append(command)
        match action:
            case "open" | "hold_open":
                self.releases[command.get("sub")] += 1
                return {"outcome": "confirmed", "evidence": "lock"}
            case "lockdown" | "resume":
                for each in [door] if door else self.doors:
                    self.doors[each]["mode"] = "lockdown" if action == "lockdown" else "normal"
            case "grant":
                self.grants[command["credential"]] = (
                    decrypt_code(command["code"], self._enc_key),
                    command.get("uses"),
                )
            case "revoke":
                self.grants.pop(command["credential"], None)
            case "set_schedule":
                self.doors[door]["schedule_version"] = command["schedule_version"]
            case "configure":
                self.config_version = command["config_version"]
        return {"outcome": "confirmed", "evidence": "stored"}

    def _store(self, kind, leaf, claims):
        seq = len(self.records) + 1
        self.records.append((leaf, self._sign(kind, {"epoch": self.epoch, "seq": seq, **claims})))
        if not self.mute:
            self.send_again(seq)
        return seq

    def _sign(self, kind, claims):
        return tokens.sign(kind, {"iss": self.name, "iat": time.time(), **claims}, self.key)

    def _publish(self, leaf, token, retain=False):
        """Unlike a gateway it keeps no outbox, so what the broker misses can only be fetched."""
        self.network.connection.publish(f"{self.network.prefix}/{self.name}/{leaf}", token, retain=retain)


class Network:
    """Use it as an async context manager. `trusted` is the cloud's private key."""

    def __init__(self, url, trusted, prefix="doors"):
        self.stores, self.prefix, self.trusted = {}, prefix, {trusted.kid: trusted.public()}
        self.connection = MqttConnection(
            Broker(url),
            client_id=f"stores-{uuid.uuid4().hex[:8]}",
            keepalive_s=30,
            max_packet_bytes=1 << 16,
            on_message=self._deliver,
            on_subscription=self._announce,
        )

    @property
    def ready(self):
        return bool(self.connection.granted)

    def add(self, name, doors=("front",)):
        self.stores[name] = SimulatedStore(self, name, doors)
        return self.stores[name]

    def _announce(self, *_):
        for store in self.stores.values():
            store.send_status(online=store.online)

    def _deliver(self, delivery):
        if store := self.stores.get(delivery.topic.split("/")[-2]):
            (store.unheard.append if store.deaf else store.hear)(delivery.payload)

    async def __aenter__(self):
        self.connection.subscribe(f"{self.prefix}/+/commands")
        self.connection.start()
        return self

    async def __aexit__(self, *_):
        await self.connection.close()
