"""Four commands that show the three outcomes. Every figure comes from a result or from the simulator."""

import time
from collections.abc import AsyncIterator
from typing import Any

from gateway.client import Result
from gateway.demo.folder import DOOR, GATEWAY
from gateway.demo.store import DemoStore

PULSE_S = 1
TITLES = {
    "open": "Open the door",
    "repeat": "Send the same command again",
    "jam": "Jam the lock, then open",
    "lost_board": "Lose the board as it pulses",
}


async def play(store: DemoStore) -> AsyncIterator[dict[str, Any]]:
    first, step = await _open(store, "open")
    yield step
    yield (await _open(store, "repeat", command_id=first.command_id, expires_at=first.expires_at))[1]
    store.door.jam()
    yield (await _open(store, "jam"))[1]
    store.door.board.go_silent_after_next_pulse()
    yield (await _open(store, "lost_board"))[1]


async def _open(store: DemoStore, name: str, **identity: Any) -> tuple[Result, dict[str, Any]]:
    pulses, started = store.door.pulses, time.monotonic()
    result = await store.client.open(GATEWAY, DOOR, duration_s=PULSE_S, **identity)
    elapsed_ms = round((time.monotonic() - started) * 1000, 1)
    store.site.clear()
    # A pulse that began during the last one would not be counted.
    await store.at_rest()
    return result, {
        "step": name,
        "outcome": result.outcome,
        "elapsed_ms": elapsed_ms,
        "new_pulses": store.door.pulses - pulses,
        "pulses": store.door.pulses,
        "door": result.claims,
    }


def describe(step: dict[str, Any]) -> str:
    claims = step["door"] or {}
    cause = claims.get("evidence") or claims.get("reason") or "no answer"
    stages = ", ".join(f"{stage} {ms:g}" for stage, ms in claims.get("timings_ms", {}).items())
    pulses = f"{step['new_pulses']} pulse" if step["new_pulses"] else "no new pulse"
    detail = "the stored result" if step["step"] == "repeat" else f"in the gateway (ms): {stages}"
    verdict = f"{step['outcome']:<10} {cause:<21}{step['elapsed_ms']:>6.0f} ms"
    return f"{TITLES[step['step']]:<29}{verdict}   {pulses}\n    {detail}"
