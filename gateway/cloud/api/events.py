"""Routes for the history."""

from typing import Annotated

from fastapi import APIRouter, Query

from gateway.cloud.api.callers import Service, Viewer
from gateway.cloud.history.events import Count, CountQuery, EventQuery, StoredEvent
from gateway.cloud.paging import Page

router = APIRouter(prefix="/v1/events", tags=["events"])


@router.get("", response_model_exclude_unset=True)
async def list_events(query: Annotated[EventQuery, Query()], _: Viewer, fleet: Service) -> Page[StoredEvent]:
    """Stored results and events, each once."""
    return await fleet.history.search(query)


@router.get("/counts")
async def count_openings(query: Annotated[CountQuery, Query()], _: Viewer, fleet: Service) -> Page[Count]:
    """Openings by outcome, for each hour or day. It is always one page."""
    return await fleet.history.count(query)
