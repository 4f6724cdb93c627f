"""Routes for the history."""

from typing import Annotated

from fastapi import APIRouter, Query

from gateway.cloud.api.callers import Service, Viewer
from gateway.cloud.history import counts, timeline
from gateway.cloud.history.counts import Count, CountQuery
from gateway.cloud.history.events import EventQuery, StoredEvent
from gateway.cloud.history.timeline import Entry, TimelineQuery
from gateway.cloud.paging import Page

router = APIRouter(prefix="/v1", tags=["events"])


@router.get("/events", response_model_exclude_unset=True)
async def list_events(query: Annotated[EventQuery, Query()], _: Viewer, fleet: Service) -> Page[StoredEvent]:
    """Stored results and events, each once."""
    return await fleet.history.search(query)


@router.get("/events/counts")
async def count_openings(query: Annotated[CountQuery, Query()], _: Viewer, fleet: Service) -> Page[Count]:
    """Openings by outcome, for each hour or day. It is always one page."""
    return await counts.count(fleet.database, query)


@router.get("/timeline", response_model_exclude_unset=True)
async def list_timeline(query: Annotated[TimelineQuery, Query()], _: Viewer, fleet: Service) -> Page[Entry]:
    """Attempts to open, results and events, in the order in which they happened."""
    return await timeline.search(fleet.database, query)
