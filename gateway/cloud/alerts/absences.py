"""Why a store was away. It knows, and says so in the records that it sends when it is back."""

import sqlalchemy as sa

from gateway.cloud.claims import claims_of
from gateway.cloud.database.tables import Row, events, gateways


def cause_of_absence(connection: sa.Connection, absence: Row, *, last_chance: bool) -> str | None:
    """`absence` is its row of `conditions`. None if the records that tell have not come yet."""
    epoch = connection.scalar(sa.select(gateways.c.epoch).filter_by(id=absence.gateway))
    since = sa.select(events.c.name, events.c.token).where(
        events.c.gateway == absence.gateway,
        events.c.epoch == epoch,
        events.c.seq > (absence.seq if epoch == absence.epoch else 0),
        events.c.received_at >= absence.raised_at,
        events.c.name.in_(("started", "link_lost", "link_restored")),
    )
    records = connection.execute(since).all()
    starts = {_why_it_started(row.token) for row in records if row.name == "started"}
    for cause in ("first_start", "power", "crash", "restart"):
        if cause in starts:
            return cause
    # A start may still follow a `link_lost`. But a link that comes and goes sends `link_restored` late.
    return "network" if any(last_chance or row.name == "link_restored" for row in records) else None


def _why_it_started(token: str) -> str:
    claims = claims_of(token)
    if claims.get("last_stop") == "unclean":
        # The system notes the time of a crash. Nothing can note that of a power cut.
        return "crash" if claims.get("down_since_exact") else "power"
    return "restart" if "last_stop" in claims else "first_start"
