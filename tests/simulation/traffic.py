"""The cloud's commands, and people who have no credential."""

from functools import partial

from gateway.protocol.keys import PrivateKey
from tests.simulation.sites import MAX_PULSE_S
from tests.simulation.world import CLOUD_KEY, read

FORGER = PrivateKey.generate(CLOUD_KEY.kid)
STRANGER = PrivateKey.generate("stranger")
# Each spoils an `open` in its own way.
MISTAKES = (
    {"key": FORGER},
    {"key": STRANGER},
    {"aud": "store-18"},
    {"door": "cellar"},
    {"duration_s": MAX_PULSE_S + 1},
    {"lifetime": 61},
    {"age_s": 15},
    {"age_s": -6},
    {"retained": True},
)


class Cloud:
    """Sends each command as a careful client would, or as a careless one or a network might.

    `mischief` is the share of commands that are sent again, settled early or contradicted.
    `modes` is the share that are a hold, a lockdown or a resume.
    """

    def __init__(self, world, random, *, mischief, modes):
        self.sent = []  # the first claims of each id
        self._world, self._random = world, random
        self._mischief, self._modes = mischief, modes
        self._doors = list(world.config.doors)
        self._closed = set()  # the ids that have a stored answer
        self.keys = [CLOUD_KEY]  # those that it may open with, and some that it no longer may
        self.on_confirmed = lambda _answer: None

    def command(self):
        random, draw = self._random, self._random.random()
        door = random.choice(self._doors)
        if draw >= self._modes:
            spoiled = random.choice(MISTAKES) if random.random() < self._mischief / 3 else {}
            if random.random() < self._mischief:
                spoiled = {"key": random.choice(self.keys[-3:]), **spoiled}
            duration_s = random.choice((None, None, 0.1, 0.3, 0.5, 1.25, round(random.uniform(0.1, 5), 2)))
            self.begin(**{"action": "open", "door": door, "duration_s": duration_s, **spoiled})
        elif draw < self._modes * 0.5:
            self.begin(action="hold_open", door=door, duration_s=random.choice((0.5, 3, 8, 14, 25)))
        elif draw < self._modes * 0.7:
            self.lock_down(door)
        elif draw < self._modes * 0.9:
            self.begin(action="resume", door=random.choice((door, None)))
        else:
            self.begin(action="status", door=None)

    def lock_down(self, door):
        self.begin(action="lockdown", door=(door := self._random.choice((door, door, None))))
        seconds = self._random.random() * self._random.choice((3, 12))
        self._world.time.after(seconds, partial(self.begin, action="resume", door=door))

    def settle_the_rest(self):
        """Ask after every id that has no stored answer."""
        for claims in self.sent:
            if claims["jti"] not in self._closed:
                self._settle(claims)
                yield

    def begin(self, age_s=0, retained=False, key=CLOUD_KEY, **wanted):
        world, random = self._world, self._random
        lifetime = wanted.pop("lifetime", None) or random.choice((10, 10, 10, 10, 10, 60, 2, 0.2))
        iat = world.true_time() - age_s
        token = world.sign(iat=iat, exp=iat + lifetime, key=key, **wanted)
        self.sent.append(claims := read(token))
        self.send(token, key, retained)
        if key in (FORGER, STRANGER) or "aud" in wanted:
            # A forgery must not spoil the real command with its id.
            claims.pop("aud")
            world.time.after(0.05, self._sign_again, claims, CLOUD_KEY)
        while random.random() < self._mischief:
            delay_s = random.choice((0, 0.003, 0.05, 1, 4, 9, 20)) * random.random()
            if (draw := random.random()) < 0.7:
                world.time.after(delay_s, self.send, token, key)
            elif draw < 0.85:
                world.time.after(delay_s, self._settle, claims)
            else:
                moves = wanted["action"] in ("open", "hold_open", "lockdown", "resume") and draw < 0.93
                other = {"door": random.choice(self._doors)} if moves else {"sub": "customer-2"}
                world.time.after(delay_s, self._sign_again, {**claims, **other}, key)
        return claims["jti"]

    def send(self, token, key, retained=False, tries=3):
        world = self._world
        via = "mqtt" if retained or (world.broker.up and self._random.random() < 0.5) else "https"
        delivery = world.submit(token, via, retained=retained, key=key, then=self._answered)
        if tries:
            world.time.after(3, self._send_unless_answered, delivery, tries - 1)

    def _settle(self, claims):
        self._sign_again({**claims, "iat": claims["exp"]}, CLOUD_KEY)

    def _sign_again(self, claims, key):
        self.send(self._world.sign(**{"door": None, **claims}, key=key), key)

    def _send_unless_answered(self, delivery, tries):
        unsure = delivery.answer is None or delivery.answer.get("reason") == "journal_unavailable"
        if unsure and not delivery.refusal:
            self.send(delivery.token, delivery.key, tries=tries)

    def _answered(self, delivery):
        world, answer, key = self._world, delivery.answer, delivery.key
        if answer["outcome"] == "confirmed":
            self.on_confirmed(answer)
        if "seq" in answer:
            self._closed.add(answer["command_id"])
        elif "nonce" in answer:
            # The reply is signed at once, but may be held up on its way.
            claims = {
                "door": None,
                **read(delivery.token),
                "iat": world.true_time(),
                "nonce": answer["nonce"],
            }
            delay_s = self._random.uniform(0, 12) if self._random.random() < self._mischief / 3 else 0.02
            world.time.after(delay_s, self.send, world.sign(**claims, key=key), key, delivery.retained)


def visit(world, random):
    """Someone tries a door, leaves by it, uses the key or breaks in; or the fire alarm sounds."""
    door, after, draw = random.choice(list(world.site.doors.values())), world.time.after, random.random()
    if draw < 0.3:
        door.press_exit()
        after(random.choice((0.03, 0.3, 1.5)), door.release_exit)
    elif draw < 0.35:
        door.set_override(True)
        after(random.uniform(0.2, 2), door.set_override, False)
    elif draw < 0.37:
        world.site.set_fire(True)
        after(random.uniform(0.2, 3), world.site.set_fire, False)
    after(0.2, door.force if draw > 0.95 else door.push)
    after(0.2 + random.choice((0.05, 0.5, 2)), door.close)
