"""`status`: the present state, as proof that the gateway is there."""

from collections.abc import Callable

from pydantic_core import to_json

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.events.signer import MessageSigner
from gateway.protocol.names import Evidence
from gateway.protocol.tokens import Claims

# What is left of the 256 KiB that clients accept, once encoded and signed.
_MAX_STATUS_BYTES = 180 * 1024


async def handle(
    state: Callable[[], Claims], trusted: TrustedKeys, signer: MessageSigner, job: CommandJob, _claims: None
) -> Answer:
    if refusal := job.refusal():
        return job.answer(refusal)
    status = {**state(), "enc_key": signer.enc_key.as_dict(private=False)}
    keys = {kid: {**key.rights(), "thumbprint": key.thumbprint} for kid, key in trusted.keys.items()}
    with_keys = {**status, "keys": keys}
    fits = len(to_json(with_keys)) <= _MAX_STATUS_BYTES
    return job.answer(Verdict.confirmed(Evidence.STATUS), status=with_keys if fits else status)
