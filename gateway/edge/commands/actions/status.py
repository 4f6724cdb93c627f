"""`status`: the present state, as proof that the gateway is there."""

from typing import TYPE_CHECKING

from pydantic_core import to_json

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.verdict import Verdict
from gateway.protocol.names import Evidence

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

# What is left of the 256 KiB that clients accept, once encoded and signed.
_MAX_STATUS_BYTES = 180 * 1024


async def handle(gateway: "Gateway", job: CommandJob, _claims: None) -> Answer:
    if refusal := job.refusal():
        return job.answer(refusal)
    status = {**gateway.status(), "enc_key": gateway.entry.enc_key.as_dict(private=False)}
    with_keys = {**status, "keys": {kid: key.rights() for kid, key in gateway.trusted.keys.items()}}
    fits = len(to_json(with_keys)) <= _MAX_STATUS_BYTES
    return job.answer(Verdict.confirmed(Evidence.STATUS), status=with_keys if fits else status)
