"""A timeline from `timeline_of`, in words."""

from collections.abc import Iterator

from gateway.common.text import wrap
from gateway.edge.doctor.time_text import date
from gateway.edge.reports import history, outages
from gateway.edge.reports.timeline import Timeline
from gateway.protocol.names import Outcome, Reason
from gateway.protocol.tokens import Claims

_STAGES = {
    "verify": "checking the signature",
    "commit": "storing the command",
    "write": "writing to the board",
    "readback": "reading back",
    "total": "in all",
}
ADVICE = {
    Reason.EXPIRED: "It arrived too late, or waited too long. Check the network, and both clocks.",
    Reason.NOT_YET_VALID: "The sender's clock is ahead of the gateway's.",
    Reason.NOT_PERMITTED: "Sign with a key that has this action.",
    Reason.LOCKDOWN: "Send resume when it is safe.",
    Reason.RATE_LIMITED: "See max_opens_per_minute.",
    Reason.DEVICE_UNREACHABLE: "Run `door-gateway doctor`.",
    Reason.RELAY_DID_NOT_SWITCH: "Run `door-gateway doctor`, then try another relay.",
    Reason.LOCK_DID_NOT_RELEASE: (
        "The lock may be jammed, have no power, or be wired to another relay. Check that nothing presses on "
        "the door, the lock's power and wires, and the relay number in the configuration. If the outcome is "
        "unknown, the lock sensor's wire may be cut instead."
    ),
    Reason.NO_READBACK: "It may have released. A lock sensor would tell.",
    Reason.READBACK_LOST: "It may have released. Check the board's power and bus wires.",
    Reason.INTERRUPTED: "It may have released. Check the gateway's power, and `journalctl -u door-gateway`.",
    Reason.JOURNAL_UNAVAILABLE: "Run `door-gateway doctor`.",
}
_ADVICE_AT_A_READER = ADVICE | {
    Reason.EXPIRED: "The credential's time was over.",
    Reason.NOT_YET_VALID: "The credential's time had not begun. If it should have, check both clocks.",
    Reason.NOT_PERMITTED: "The key that signed it is no longer trusted, or may not sign it. Issue it again.",
    Reason.OUTSIDE_HOURS: "It was used outside its hours.",
    Reason.REVOKED: "It was revoked. Issue a new one if that was a mistake.",
    Reason.USED_UP: "All its uses were spent.",
    Reason.WRONG_DOOR: "It is for a door that this reader does not serve.",
    Reason.CLOCK_UNKNOWN: "The gateway did not know the time. See offline_clock in the configuration.",
    Reason.CREDENTIALS_LOST: "It is older than the gateway's journal. Issue it again.",
    Reason.LOCKED_OUT: "The reader was shut for a while, after too many unknown codes.",
}


def describe_result(result: Claims) -> Iterator[str]:
    """Of a command, or of the event `presented`."""
    detail = f": {result['detail']}" if result.get("detail") else ""
    yield wrap(f"{history.verdict(result)}{detail}")
    for stage, ms in result.get("timings_ms", {}).items():
        yield f"{ms:9.1f} ms  {stage}: {_STAGES.get(stage, '')}"
    if advice := (_ADVICE_AT_A_READER if "event" in result else ADVICE).get(result.get("reason", "")):
        yield wrap(advice, rest="")
    if alarms := result.get("alarms"):
        doubt = " So the door may have stayed shut." if result["outcome"] == Outcome.CONFIRMED else ""
        yield wrap(f"The door had these alarms: {', '.join(alarms)}.{doubt}", rest="")


def describe_timeline(timeline: Timeline) -> Iterator[str]:
    if timeline["attempts"]:
        yield from _attempts(timeline)
    if timeline["command"]:
        yield from _arrived(timeline)
    elif timeline["found"]:
        yield from _presented(timeline["result"])
    else:
        yield from _never_arrived(timeline)
    yield from _outages(timeline)
    if timeline["around"]:
        yield "\nRefusals, alarms and starts:"
        yield from (wrap(f"{history.when(each)} {history.sentence(each)}") for each in timeline["around"])
    else:
        yield "\nNo refusals, alarms or starts around it."


def _attempts(timeline: Timeline) -> Iterator[str]:
    yield wrap(f"The latest records of the {timeline['matched']} {timeline['command_id']}:", rest="")
    for each in timeline["attempts"]:
        name = f", id {each['command_id']}" if each["type"] == "result" else ""
        yield wrap(f"{history.when(each)} {history.place(each)}: {history.what(each)}{name}")
    yield (
        "\nThe last of them:"
        if timeline["result"] == timeline["attempts"][-1]
        else "\nThe nearest to that time:"
    )


def _arrived(timeline: Timeline) -> Iterator[str]:
    command, result = timeline["command"], timeline["result"]
    at = command["received_at"]
    asked = " ".join(filter(None, [command["action"], command["door"]]))
    yield wrap(f"{command['id']}: {asked}" + (f", for {command['sub']}" if command["sub"] else ""))
    signer = f", signed by {command['key_id']}" if command["key_id"] else ""
    yield wrap(f"Arrived {date(at)} by {command['via']}{signer}", rest="")
    if result and result.get("clock_trusted") is False:
        yield wrap("The gateway's clock was not synchronised, so these times may be wrong.", rest="")
    elif command["expires_at"] is not None:
        left_s = command["expires_at"] - at
        yield f"That was {abs(left_s):.1f} s {'before' if left_s > 0 else 'after'} its expiry."
    if result:
        yield from describe_result(result)
    else:
        yield wrap("No result yet: it is running, or was interrupted and will be unknown.", rest="")
    for event in timeline["events"]:
        yield wrap(history.sentence(event), f"{event['iat'] - at:+9.2f} s   ", " " * 14)


def _presented(event: Claims) -> Iterator[str]:
    door = f", for door {event['door']}" if "door" in event else ""
    yield wrap(f"A {event['via']} was presented {history.when(event)} at reader {event['reader']}{door}")
    yield from describe_result(event)


def _never_arrived(timeline: Timeline) -> Iterator[str]:
    since = timeline["complete_since"]
    paragraphs = [
        f"{timeline['command_id']}: not found. The journal has no command, credential or sub of this name.",
        f"If it was sent after {date(since)}, it never arrived in usable form, and opened nothing."
        if since
        else "It never arrived, unless it came before this journal began.",
        "It may have been lost on the way, or refused for its key or gateway id (see below). It may also "
        "have met a journal fault, or a clock challenge that was not answered. A status or inspect command "
        "is never stored.",
    ]
    yield from (wrap(paragraph, rest="") for paragraph in paragraphs)


def _outages(timeline: Timeline) -> Iterator[str]:
    found, at = timeline["outages"], timeline["sent_at"]
    if not found:
        if at is not None and not timeline["found"]:
            yield "\n" + wrap(f"No outage is recorded at {date(at)}.", rest="")
        return
    if at is None:
        heading = "The store was offline at these times. If it was sent then, that is why:"
    else:
        heading = f"It was sent at about {date(at)}. {outages.verdict(found, at)}"
    yield "\n" + wrap(heading, rest="")
    yield from (wrap(outages.describe(each)) for each in found)
