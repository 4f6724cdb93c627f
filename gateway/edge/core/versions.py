"""The one rule for the versions of keys, settings and schedules."""

from gateway.edge.core.verdict import Verdict
from gateway.protocol.names import MAX_VERSION, Reason


def version_refusal(
    claim: str, wanted: int, current: int, stale: Reason = Reason.STALE_VERSION
) -> Verdict | None:
    if wanted <= current:
        return Verdict.failed(stale, f"{claim} must be above the current {current}")
    if wanted > max(MAX_VERSION, current + 1):
        detail = f"{claim} is so large that later versions could not follow; use {current + 1}"
        return Verdict.failed(Reason.INVALID_COMMAND, detail)
    return None
