"""Routes for API keys, the audit table, and the service's own health."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from gateway import __version__
from gateway.cloud import audit
from gateway.cloud.access import ApiKey, Caller, Role
from gateway.cloud.agreement import keys
from gateway.cloud.agreement.keys import StoredKeySet
from gateway.cloud.api.bodies import Body
from gateway.cloud.api.callers import Admin, Service, Viewer
from gateway.cloud.audit import AuditQuery, AuditRecord
from gateway.cloud.paging import Name, Page, Paging
from gateway.cloud.stores.records import is_following

router = APIRouter(tags=["service"])


class KeyRequest(BaseModel):
    name: Name
    role: Role


class NewKey(KeyRequest):
    key: str = Field(description="It is shown only this once")


class KeySetRequest(Body):
    token: str = Field(max_length=8192, description="What `door-gateway keys sign-set` prints")


class Health(BaseModel):
    status: str
    version: str
    broker: bool = Field(description="Whether a process of the service hears the broker")


@router.get("/v1/me")
async def get_caller(caller: Viewer) -> Caller:
    return caller


@router.post("/v1/keys", status_code=201)
async def add_key(body: KeyRequest, caller: Admin, fleet: Service) -> NewKey:
    key = await fleet.api_keys.add(caller.name, body.name, body.role)
    return NewKey(name=body.name, role=body.role, key=key)


@router.get("/v1/keys")
async def list_keys(paging: Annotated[Paging, Query()], _: Admin, fleet: Service) -> Page[ApiKey]:
    return await fleet.api_keys.search(paging)


@router.delete("/v1/keys/{name}", status_code=204)
async def withdraw_key(name: Name, caller: Admin, fleet: Service) -> None:
    """It stops working at once, in every process."""
    await fleet.api_keys.withdraw(caller.name, name)


@router.put("/v1/key-set")
async def put_key_set(body: KeySetRequest, caller: Admin, fleet: Service) -> StoredKeySet:
    """Store the keys that every store should trust. The service delivers them whenever a store is behind."""
    await fleet.database.run(lambda connection: keys.store(connection, caller.name, body.token, fleet.key))
    return await fleet.database.read(keys.view)


@router.get("/v1/key-set")
async def get_key_set(_: Admin, fleet: Service) -> StoredKeySet:
    return await fleet.database.read(keys.view)


@router.get("/v1/audit")
async def list_audit_records(
    query: Annotated[AuditQuery, Query()], _: Admin, fleet: Service
) -> Page[AuditRecord]:
    """Who did what, the newest first."""
    return await audit.search(fleet.database, query)


@router.get("/healthz")
async def get_health(fleet: Service) -> Health:
    """503 without the database. Without the broker it is still 200, because much of the API works."""
    return Health(status="ok", version=__version__, broker=await fleet.database.read(is_following))


@router.get("/metrics", include_in_schema=False)
async def get_metrics(fleet: Service) -> Response:
    return Response(await fleet.metrics.text(), media_type=CONTENT_TYPE_LATEST)
