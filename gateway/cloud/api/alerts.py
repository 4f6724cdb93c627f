"""Routes for the alerts that need a person."""

from typing import Annotated

from fastapi import APIRouter, Query

from gateway.cloud.alerts import listing
from gateway.cloud.alerts.listing import AlertQuery, ListedAlert
from gateway.cloud.api.callers import Operator, Service, Viewer
from gateway.cloud.paging import Id, Page

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])


@router.get("")
async def list_alerts(query: Annotated[AlertQuery, Query()], _: Viewer, fleet: Service) -> Page[ListedAlert]:
    """Those that are active, or wait to be acknowledged. The most urgent come first."""
    return await listing.search(fleet.database, query)


@router.post("/{alert}/acknowledge", status_code=204)
async def acknowledge_alert(alert: Id, caller: Operator, fleet: Service) -> None:
    """Say that somebody is seeing to it, so that it is not repeated."""
    await listing.acknowledge(fleet.database, caller.name, alert)
