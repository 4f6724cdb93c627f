"""`door-gateway`, with a trap on one step. The gateway itself has no hooks for tests.

    python -m tests.soak.launcher TRAP run --config FILE

TRAP is JSON: `step`, `when` ("before" or "after"), `delay_s`, `signal`, and `command_id`, whose arrival
arms it. Without an id it is armed from the start.
"""

import functools
import inspect
import json
import os
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path

STEPS = {
    "verify": "gateway.edge.commands.dispatcher:Dispatcher.start",
    "commit": "gateway.edge.journal.journal:Journal.reserve_id",
    "row": "gateway.edge.journal.journal:Journal.add_record",  # inside the transaction
    "write": "gateway.edge.doors.door:Door.write",
    "verdict": "gateway.edge.doors.door:Door.judge",
    "result": "gateway.edge.journal.journal:Journal.finish",
    "sign": "gateway.edge.events.signer:MessageSigner.sign",  # inside the transaction
    "publish": "gateway.edge.system.storage:Storage.announce",
    "acknowledgement": "gateway.edge.events.outbox:Outbox.acknowledged",
    "delivery": "gateway.edge.journal.journal:Journal.delivered",
    "event": "gateway.edge.journal.journal:Journal.append",
    "off": "gateway.edge.hardware.boards.modbus:CoilBoard.switch_off",
    "open": "gateway.edge.journal.database:open_database",
    "alarms": "gateway.edge.journal.journal:Journal.door_state",
    "recovery": "gateway.edge.journal.journal:Journal.unfinished",
}
ENTRY_STEPS = {
    "use": "gateway.edge.journal.uses:Uses.take",
    "presented": "gateway.edge.journal.uses:Uses.finish",
    "grant": "gateway.edge.journal.grants:Grants.add",
    "revoke": "gateway.edge.journal.grants:Grants.revoke",
    "schedule": "gateway.edge.journal.state_files:SCHEDULES_FILE.save",
}


def launch(store, trap):
    """Start a store's gateway with a trap, without waiting for it."""
    command = [sys.executable, "-m", __spec__.name, json.dumps(trap), "run", "--config", store.config]
    with store.log_file.open("a") as log:
        store.process = subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=log, stderr=log)


def wrap(target, before, after):
    place, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(place)
    real = getattr(owner, name)

    def plain(*arguments, **named):
        before(*arguments)
        result = real(*arguments, **named)
        after()
        return result

    async def awaited(*arguments, **named):
        before(*arguments)
        result = await real(*arguments, **named)
        after()
        return result

    setattr(owner, name, functools.wraps(real)(awaited if inspect.iscoroutinefunction(real) else plain))


def set_trap(step, when, delay_s, signal, command_id):
    armed, sprung = command_id is None, False

    def arm(_dispatcher, command, *_):
        nonlocal armed
        armed |= command.id == command_id

    def spring(*_):
        nonlocal sprung
        if armed and not sprung:
            sprung = True
            if delay_s:
                threading.Timer(delay_s, os.kill, (os.getpid(), signal)).start()
            else:
                os.kill(os.getpid(), signal)

    def nothing(*_):
        pass

    wrap((STEPS | ENTRY_STEPS)[step], *((spring, nothing) if when == "before" else (nothing, spring)))
    wrap(STEPS["verify"], arm, nothing)


if __name__ == "__main__":
    set_trap(**json.loads(sys.argv.pop(1)))
    from gateway.cli import main

    main()
