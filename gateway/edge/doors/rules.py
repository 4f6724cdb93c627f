"""From a door's settings to the rules that its supervisor goes by."""

import math

from gateway.edge.config.doors import DoorSettings
from gateway.edge.core.supervisor import Rules


def rules_for(settings: DoorSettings, *, latch: bool) -> Rules:
    # Without a contact, a stuck lock looks like a door that someone is still walking through.
    relock_s = settings.lock_travel_s + (1.5 if settings.door_contact else 4.5)
    # Without an exit button, leaving by the handle looks like a break-in.
    has_exit_button = settings.exit_button is not None
    return Rules(
        sensors=frozenset(settings.inputs()),
        pulse_s=settings.pulse_s,
        lock_travel_s=settings.lock_travel_s,
        relock_s=settings.relock_s or relock_s,
        held_open_s=settings.held_open_s or math.inf,
        forced_alarm=has_exit_button if settings.forced_alarm is None else settings.forced_alarm,
        latch=latch,
        debounce_s={sensor: wired.debounce_s for sensor, wired in settings.inputs().items()},
    )
