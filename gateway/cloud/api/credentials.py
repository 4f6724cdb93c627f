"""Routes for passes, PINs and cards."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from gateway.client import render_qr
from gateway.cloud.api.bodies import OptionalIdempotencyKey
from gateway.cloud.api.callers import Operator, Service, Viewer
from gateway.cloud.credentials.issuing import (
    Credential,
    CredentialQuery,
    GrantRequest,
    IssuedGrant,
    IssuedPass,
    PassRequest,
)
from gateway.cloud.paging import Id, Page
from gateway.cloud.problems import as_invalid_request

router = APIRouter(prefix="/v1", tags=["credentials"])
_BINARY = {"type": "string", "format": "binary"}
_PICTURES = {"png": "image/png", "svg": "image/svg+xml"}


@router.post("/passes", status_code=201)
async def issue_pass(
    body: PassRequest, caller: Operator, fleet: Service, key: OptionalIdempotencyKey = None
) -> IssuedPass:
    """Sign a pass. Nothing is sent to the store, so this works while the store is offline."""
    return await fleet.credentials.issue_pass(caller, key, body)


@router.post("/grants", status_code=201)
async def grant(
    body: GrantRequest, caller: Operator, fleet: Service, key: OptionalIdempotencyKey = None
) -> IssuedGrant:
    """Store a PIN or a card in the store. It works once its `state` is `stored`."""
    return await fleet.credentials.grant(caller, key, body)


@router.get("/credentials")
async def list_credentials(
    query: Annotated[CredentialQuery, Query()], _: Viewer, fleet: Service
) -> Page[Credential]:
    """The newest first, without codes and tokens."""
    return await fleet.credentials.search(query)


@router.get("/credentials/{credential}")
async def get_credential(credential: Id, _: Viewer, fleet: Service) -> Credential:
    return await fleet.credentials.get(credential)


@router.delete("/credentials/{credential}")
async def revoke(credential: Id, caller: Operator, fleet: Service) -> Credential:
    """End it for good. It may still open the door until its `state` is `revoked`."""
    return await fleet.credentials.revoke(caller, credential)


@router.get(
    "/credentials/{credential}/qr",
    response_class=Response,
    responses={200: {"content": {each: {"schema": _BINARY} for each in _PICTURES.values()}}},
)
async def get_qr_code(
    credential: Id, caller: Operator, fleet: Service, kind: Literal["png", "svg"] = "png"
) -> Response:
    """A pass as a picture. Whoever has the picture can open the door."""
    token = await fleet.credentials.show_pass(caller, credential)
    with as_invalid_request():
        picture = render_qr(token, kind)
    return Response(picture, media_type=_PICTURES[kind], headers={"Cache-Control": "no-store"})
