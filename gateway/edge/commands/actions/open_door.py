"""`open`: one pulse."""

from collections.abc import Mapping

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.doors.request import ReleaseRequest
from gateway.protocol.commands import Command
from gateway.protocol.names import MAX_HOLD_S, MIN_PULSE_S, Reason


def read_claims(command: Command) -> float | None:
    return command.seconds("duration_s", MIN_PULSE_S, MAX_HOLD_S)


async def handle(doors: Mapping[str, Door], job: CommandJob, duration_s: float | None) -> Answer:
    door = doors[job.door]
    if duration_s and duration_s > door.settings.longest_pulse_s:
        detail = f"duration_s is over the door's max_pulse_s of {door.settings.longest_pulse_s:g}"
        return await job.refuse(Verdict.failed(Reason.INVALID_COMMAND, detail))
    seconds = duration_s or door.settings.pulse_s
    request = ReleaseRequest(
        reason=ReleaseReason.OPEN, source=job, seconds=seconds, command_id=job.command.id
    )
    return await door.release(request)
