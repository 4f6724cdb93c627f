"""How a stranger becomes known, and how someone who has left is forgotten."""

import time
from urllib.parse import urlsplit

import sqlalchemy as sa
from joserfc import jwt
from joserfc.jwk import OctKey

from gateway.assistant.channels.wechat.notes import Notes
from gateway.assistant.config import AssistantSettings
from gateway.cloud import audit
from gateway.cloud.access import CHAT
from gateway.cloud.database.booking_tables import customers
from gateway.cloud.database.chat_tables import turns
from gateway.cloud.database.connection import Database
from gateway.common.files import read_secret

# Another audience than a customer's token has, so that neither can pass for the other.
AUDIENCE = "door-wechat"
SIGN_IN_S = 600


def sign_in_link(settings: AssistantSettings, openid: str, store: str | None) -> str | None:
    """The openid is signed, since anyone could put another into a URL."""
    if not settings.sign_in_url:
        return None
    claims = {"aud": AUDIENCE, "exp": int(time.time()) + SIGN_IN_S, "openid": openid}
    key = OctKey.import_key(read_secret(settings.token_secret_file))
    token = jwt.encode({"alg": "HS256"}, claims | ({"store": store} if store else {}), key)
    url = urlsplit(settings.sign_in_url)
    return url._replace(query=f"{url.query}&wechat={token}".lstrip("&")).geturl()


async def forget(database: Database, notes: Notes, openid: str) -> None:
    """Tencent requires this when someone unfollows. Their bookings are the operator's, and stay."""

    def unlink(connection: sa.Connection) -> None:
        unlinking = customers.update().filter_by(wechat_openid=openid).values(wechat_openid=None)
        for customer in connection.scalars(unlinking.returning(customers.c.id)).all():
            connection.execute(turns.delete().filter_by(customer=customer, leased_until=0))
            audit.record(connection, CHAT.name, "unlink_wechat", customer=customer)

    await database.run(unlink)
    await notes.erase(openid)
