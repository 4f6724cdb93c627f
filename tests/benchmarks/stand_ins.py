"""Thousands of stores on one MQTT connection, which no machine could run as real gateways.

They verify and sign as a gateway does, but have no doors and hold nothing. Only the benchmark uses them.
"""

import time
import uuid

from gateway.common.broker import Broker
from gateway.common.mqtt import MqttConnection
from gateway.protocol import tokens
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action, Kind

_FEATURES = ["configure", "grant", "inspect", "pass", "revoke", "set_schedule"]
_DOORS = {"front": {"lock": "locked", "contact": "closed", "mode": "normal", "alarms": []}}
_PAGE = 50


class StandIn:
    def __init__(self, network, name):
        self.network, self.name = network, name
        self.key = PrivateKey.generate("gateway-1")
        self.enrolment = {"gateway": name, "doors": list(_DOORS), "keys": [self.key.public().to_jwk()]}
        self.online, self.epoch, self.records, self.results = True, uuid.uuid4().hex, [], {}
        self._began_at = time.time() - 1

    def send_status(self, online=True):
        self.online = online
        self._publish("status", tokens.sign(Kind.STATUS, self._status(), self.key), retain=True)

    def send_will(self):
        self.send_status(online=False)

    def event(self, name):
        self._store(Kind.EVENT, "events", {"event": name})

    def hear(self, payload):
        token = tokens.parse(payload, Kind.COMMAND)
        token.verify(self.network.trusted)
        command = token.claims
        result = {name: command.get(name) for name in ("action", "door", "sub")}
        result |= {"command_id": command["jti"], "outcome": "confirmed"}
        if command["action"] == Action.STATUS:
            self._publish("results", self._sign(Kind.RESULT, result | {"status": self._status()}))
        elif command.get("report") == "holdings":
            self._publish("results", self._sign(Kind.RESULT, result | {"report": self._holdings()}))
        elif command["action"] == Action.INSPECT:
            after = command["query"]["after_seq"]
            following = {"after_seq": after + _PAGE} if after + _PAGE < len(self.records) else None
            page = {"messages": self.records[after : after + _PAGE], "next": following}
            self._publish("results", self._sign(Kind.RESULT, result | {"report": page}))
        elif command["jti"] in self.results:
            self._publish("results", self.results[command["jti"]])
        else:
            self.results[command["jti"]] = self._store(Kind.RESULT, "results", result | {"evidence": "lock"})

    def _holdings(self):
        keys = [key.to_jwk() for key in self.network.trusted.values()]
        page = {"digest": "0", "epoch": self.epoch, "began_at": self._began_at, "keys": keys}
        page |= {name: {} for name in ("lockdowns", "schedules", "settings", "reads")}
        return page | {"doors": list(_DOORS), "sum": "0", "config_version": 0, "keys_version": 0}

    def _status(self):
        state = {"doors": _DOORS, "alarms": [], "config_version": 0, "digest": "0"}
        state["key_ids"] = list(self.network.trusted)
        place = {"epoch": self.epoch, "seq": len(self.records)}
        about = {"online": self.online, "version": "1.0", "clock_trusted": True, "features": _FEATURES}
        return {"iss": self.name, "iat": time.time(), **about, **place, **state}

    def _store(self, kind, leaf, claims):
        token = self._sign(kind, {"epoch": self.epoch, "seq": len(self.records) + 1, **claims})
        self.records.append(token)
        self._publish(leaf, token)
        return token

    def _sign(self, kind, claims):
        return tokens.sign(kind, {"iss": self.name, "iat": time.time(), **claims}, self.key)

    def _publish(self, leaf, token, retain=False):
        """Unlike a gateway it keeps no outbox, so what the broker misses can only be fetched."""
        self.network.connection.publish(f"doors/{self.name}/{leaf}", token, retain=retain)


class Network:
    """Use it as an async context manager. `trusted` is the cloud's private key."""

    def __init__(self, url, trusted):
        self.stores, self.trusted = {}, {trusted.kid: trusted.public()}
        self.connection = MqttConnection(
            Broker(url),
            client_id=f"stores-{uuid.uuid4().hex[:8]}",
            keepalive_s=30,
            max_packet_bytes=1 << 16,
            on_message=lambda delivery: self.stores[delivery.topic.split("/")[-2]].hear(delivery.payload),
            on_subscription=self._announce,
        )

    def add(self, name):
        self.stores[name] = StandIn(self, name)
        return self.stores[name]

    def _announce(self, *_):
        for store in self.stores.values():
            store.send_status(store.online)

    async def __aenter__(self):
        self.connection.subscribe("doors/+/commands")
        self.connection.start()
        return self

    async def __aexit__(self, *_):
        await self.connection.close()
