"""The store that a seed chooses."""

import itertools

MODBUS = ("waveshare", "waveshare", "waveshare", "modbus", "modbus", "lc", "eletechsup")
USB = ("lcus", "numato")
WITH_INPUTS = ("waveshare", "modbus", "lc", "numato")
POLARITY = {
    "lock_sensor": "released_when",
    "door_contact": "open_when",
    "exit_button": "pressed_when",
    "override": "active_when",
}
MAX_PULSE_S = 6


def choose_site(random, *, most_buses=2, drivers=MODBUS + USB):
    """The arguments of `World`."""
    boards = {}
    for bus in range(random.randint(1, most_buses)):
        driver = random.choice(drivers)
        if driver in USB:
            boards[f"b{len(boards)}"] = _board(random, driver, f"/dev/simulated{bus}")
            continue
        link = random.choice((f"/dev/simulated{bus}", f"rtu+tcp://bus{bus}", f"tcp://bus{bus}"))
        neighbours = random.choices([d for d in drivers if d not in USB], k=random.choice((0, 0, 0, 1, 2)))
        for unit, each in enumerate([driver, *neighbours], 1):
            boards[f"b{len(boards)}"] = {**_board(random, each, link), "unit": unit}

    inputs = {
        name: random.sample(range(1, 9), 8) for name, each in boards.items() if each["driver"] in WITH_INPUTS
    }
    names = (f"d{number}" for number in itertools.count())
    doors = {
        next(names): _door(random, name, relay, inputs)
        for name in boards
        for relay in random.sample(range(1, 9), random.choice((1, 1, 2, 3)))
    }
    gateway = {
        "clock": random.choice(("trusted", "auto", "auto", "auto", "auto", "untrusted")),
        "offline_clock": random.choice(("auto", "auto", "rtc", "refuse", "last_known")),
    }
    if random.random() < 0.1:
        gateway["retention_days"] = 30 / 86400
    if random.random() < 0.2 and (fire := _wire(random, next(iter(boards)), inputs, "active_when")):
        gateway["fire_input"] = fire
    return {"boards": boards, "doors": doors, "gateway": gateway}


def _board(random, driver, link):
    board = {"driver": driver, "link": link, "poll_s": random.choice((0.1, 0.5, 1, 1))}
    board["sim"] = sim = {"latency_s": random.choice((0.004, 0.015, 0.025, 0.025))}
    if driver == "lcus":
        board["readback"] = random.choice(("none", "text", "binary", "feedback"))
    elif driver == "numato":
        sim["latency_s"] = 0.006
    else:
        sim["second_flash"] = random.choice(("restart", "restart", "restart", "ignore"))
        sim["write_during_flash"] = random.choice(("cancel", "cancel", "keep_timer", "ignore"))
        sim["remembers_relays"] = random.random() < 0.2
    return board


def _door(random, board, relay, inputs):
    door = {
        "board": board,
        "relay": relay,
        "pulse_s": random.choice((1, 1, 2, 3)),
        "max_pulse_s": MAX_PULSE_S,
        "continuous_duty": random.random() < 0.5,
        "max_opens_per_minute": random.choice((10**6,) * 9 + (20,)),
        "sim": {
            "lock": random.choice(("strike", "maglock", "bolt")),
            "travel_s": random.choice((0, 0.02, 0.05, 0.05, 0.3)),
        },
    }
    for (sensor, polarity), share in zip(POLARITY.items(), (0.6, 0.5, 0.3, 0.1), strict=True):
        if random.random() < share:
            door[sensor] = _wire(random, board, inputs, polarity)
    if door.get("exit_button") and random.random() < 0.4:
        door["exit_button"]["releases"], door["sim"]["exit_wired"] = True, False
    return door


def _wire(random, board, inputs, polarity):
    """A free input, mostly on the door's own board."""
    free = [name for name, numbers in inputs.items() if numbers]
    if not free:
        return None
    board = board if board in free and random.random() < 0.85 else random.choice(free)
    return {"board": board, "input": inputs[board].pop(), polarity: random.choice(("on", "off"))}
