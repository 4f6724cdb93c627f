"""`hold_open`: a chain of pulses. The first is judged like any opening."""

from collections.abc import Mapping

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.doors.door import Door
from gateway.edge.doors.request import ReleaseRequest
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import MAX_HOLD_S, MIN_PULSE_S


def read_claims(command: Command) -> float:
    if (seconds := command.seconds("duration_s", MIN_PULSE_S, MAX_HOLD_S)) is None:
        raise InvalidClaims("hold_open needs duration_s")
    return seconds


async def handle(doors: Mapping[str, Door], job: CommandJob, seconds: float) -> Answer:
    request = ReleaseRequest(
        reason=ReleaseReason.HOLD, source=job, seconds=seconds, command_id=job.command.id
    )
    return await doors[job.door].release(request)
