"""`hold_open`: a chain of pulses. The first is judged like any opening."""

from typing import TYPE_CHECKING

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.doors.release import ReleaseRequest, release
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import MAX_HOLD_S, MIN_PULSE_S

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway


def read_claims(command: Command) -> float:
    if (seconds := command.seconds("duration_s", MIN_PULSE_S, MAX_HOLD_S)) is None:
        raise InvalidClaims("hold_open needs duration_s")
    return seconds


async def handle(gateway: "Gateway", job: CommandJob, seconds: float) -> Answer:
    request = ReleaseRequest(
        reason=ReleaseReason.HOLD, source=job, seconds=seconds, command_id=job.command.id
    )
    return await release(gateway.doors[job.command.door or ""], request)
