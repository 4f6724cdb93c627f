"""The store that a scene code names."""

from typing import NamedTuple

from gateway.assistant.bookings import Bookings
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import gateways

MAX_SCENE_CHARS = 64


class Scene(NamedTuple):
    id: str
    name: str


async def store_of(scene: str, bookings: Bookings, database: Database) -> Scene | None:
    """A scene is the id of a store with seats, or of a gateway."""
    stores = await bookings.stores()
    named = [each for each in stores if each.id == scene] or [
        each for each in stores if each.gateway == scene
    ]
    if named:
        return Scene(named[0].id, named[0].name) if len(named) == 1 else None
    rows = await database.select(gateways.select().filter_by(id=scene))
    return Scene(scene, rows[0].name or scene) if rows else None
