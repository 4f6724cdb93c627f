"""The cloud's orders for credentials, schedules, settings and keys, and the customers with codes."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from gateway.protocol import tokens
from gateway.protocol.codes import encrypt_code
from gateway.protocol.key_sets import read_key_set
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from tests.simulation.hours import choose_hours
from tests.simulation.traffic import FORGER
from tests.simulation.world import CLOUD_KEY, Life


@dataclass(eq=False)
class Credential:
    id: str
    via: str
    door: str
    text: str
    key: PrivateKey
    issued_at: float
    terms: dict  # valid_from, valid_until, uses, hours and replaces


class Showing(NamedTuple):
    """A code that a process was there to take."""

    at: float
    reader: str
    text: str
    life: Life


class Desk:
    def __init__(self, world, cloud, random, change):
        self.credentials, self.showings = [], []
        self._world, self._cloud, self._random, self._change = world, cloud, random, change
        self._key, self._new_keys, self._key_sets = CLOUD_KEY, {}, []
        self._enc_key = None
        self._numbers = itertools.count(1)
        cloud.on_confirmed = self._confirmed

    def customer(self):
        """Someone shows a new credential or an old one, while the cloud may be ending or changing it."""
        world, random = self._world, self._random
        recent = self.credentials[-5:]
        credential = random.choice(recent) if recent and random.random() < 0.7 else self._issue()
        for reader in random.sample(list(world.readers), random.choice((1, 1, 1, 2))):
            for repeat in range(random.choice((1, 1, 4))):
                world.time.after(1 + 0.7 * repeat, self._show, credential, reader)
        at_s = 1 + random.choice((-0.5, -0.006, -0.003, 0, 0.002, 0.02, 0.3))
        if (draw := random.random()) < 0.1:
            world.time.after(at_s, self._revoke, credential)
        elif draw < 0.13:
            world.time.after(at_s, self.rotate)
        elif draw < 0.16:
            world.time.after(at_s, self._cloud.lock_down, credential.door)
        elif draw < 0.4 and credential.via != "pass":
            world.time.after(at_s, self._issue, credential)

    def rotate(self):
        """By a command or by a signed set. Some sets are old, and some have a signer who may not."""
        random, version = self._random, next(self._numbers)
        kid = random.choice(("desk", f"desk-{version}"))
        key = PrivateKey.generate(kid, actions=["open", "pass", "grant", "revoke", "set_schedule"])
        claims = {"keys": [each.public().to_jwk() for each in (CLOUD_KEY, key)], "keys_version": version}
        self._cloud.keys.append(key)
        if random.random() < 0.4:
            self._new_keys[self._cloud.begin(action="set_keys", door=None, **claims)] = key
            return
        signer = random.choice((CLOUD_KEY, CLOUD_KEY, CLOUD_KEY, self._key, FORGER))
        token = tokens.sign(Kind.KEYS, {**claims, "iat": self._world.true_time()}, signer)
        self._new_keys[read_key_set(token).id] = key
        self._key_sets.append((token, signer))
        self._cloud.send(token, signer, retained=random.random() < 0.3)
        self._world.time.after(random.uniform(0, 10), self._cloud.send, *random.choice(self._key_sets))

    def set_schedule(self):
        random, doors = self._random, self._world.config.doors
        door = random.choice([name for name in doors if doors[name].continuous_duty] or list(doors))
        hours = choose_hours(random, self._change) if random.random() < 0.9 else None
        claims = {"hours": hours, "schedule_version": next(self._numbers)}
        self._cloud.begin(action="set_schedule", door=door, key=self._key, **claims)

    def configure(self):
        random, doors = self._random, self._world.config.doors
        pulses = {name: {"pulse_s": random.choice((1, 2, 3))} for name in doors if random.random() < 0.6}
        claims = {"settings": {"doors": pulses}, "config_version": next(self._numbers)}
        self._cloud.begin(action="configure", door=None, **claims)

    def _revoke(self, credential):
        door = self._random.choice((credential.door, None))
        self._cloud.begin(action="revoke", door=door, credential=credential.id)

    def _issue(self, earlier=None):
        """With `earlier`, a grant of the same code: for the time after it, beside it, or in its place."""
        world, random, now, number = self._world, self._random, self._world.true_time(), next(self._numbers)
        name, key = f"c-{number}", self._key
        via = random.choice(("pass", "pin", "card")) if self._enc_key else "pass"
        door, text = random.choice(list(world.config.doors)), str(10_000_000 + number)
        terms, start = {"uses": random.choice((None, None, 1, 1, 2, 3))}, now + random.choice((0, 0, 0, 6))
        if earlier:
            via, door, text = earlier.via, earlier.door, earlier.text
            if random.random() < 0.5:
                terms["replaces"] = earlier.id
            else:
                start = earlier.terms.get("valid_until", now) + random.choice((0, 0, 5, -2))
        if via == "pass" or random.random() < 0.7:
            terms |= {"valid_from": start, "valid_until": start + random.choice((5.002, 10, 3600, 3600))}
        if via == "pass":
            times = {"nbf": terms["valid_from"], "exp": terms["valid_until"]}
            text = world.issue_pass(door, key=key, jti=name, uses=terms["uses"], **times)
        else:
            terms["hours"] = choose_hours(random, self._change) if random.random() < 0.2 else None
            code = (
                None if "replaces" in terms and random.random() < 0.5 else encrypt_code(text, self._enc_key)
            )
            self._cloud.begin(
                action="grant", door=door, key=key, credential=name, kind=via, code=code, **terms
            )
        if not self._enc_key:
            self._cloud.begin(action="status", door=None)
        self.credentials.append(Credential(name, via, door, text, key, world.now, terms))
        return self.credentials[-1]

    def _show(self, credential, reader):
        world = self._world
        if world.readers[reader].send(credential.via, credential.text):
            self.showings.append(Showing(world.now, reader, credential.text, world.lives[-1]))

    def _confirmed(self, answer):
        self._enc_key = answer.get("status", {}).get("enc_key", self._enc_key)
        self._key = self._new_keys.pop(answer["command_id"], self._key)
