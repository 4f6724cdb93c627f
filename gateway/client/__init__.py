"""What a cloud service imports to open doors. See docs/client.md."""

from gateway.client.asynchronous import AsyncClient
from gateway.client.blocking import Client, Subscription
from gateway.client.commands import check_hours
from gateway.client.keys import Signer, load_enrolment, load_signer, sign_key_set
from gateway.client.messages import Event, Result, Status, read_record
from gateway.client.notices import ConnectionChange, Gap, Notice, Unverified
from gateway.client.passes import Pass, issue_pass, render_qr
from gateway.client.subscription import AsyncSubscription
from gateway.protocol.codes import check_code, make_pin
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.holdings import bucket_of, content_hash, fingerprint
from gateway.protocol.hours import Hours
from gateway.protocol.key_sets import KeySet, read_key_set
from gateway.protocol.keys import PrivateKey, PublicKey, key_list, set_hash
from gateway.protocol.names import UNNAMED_LOCKDOWN, Outcome

__all__ = [
    "UNNAMED_LOCKDOWN",
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "ConnectionChange",
    "Enrolment",
    "Event",
    "Gap",
    "Hours",
    "KeySet",
    "Notice",
    "Outcome",
    "Pass",
    "PrivateKey",
    "PublicKey",
    "Result",
    "Signer",
    "Status",
    "Subscription",
    "Unverified",
    "bucket_of",
    "check_code",
    "check_hours",
    "content_hash",
    "fingerprint",
    "issue_pass",
    "key_list",
    "load_enrolment",
    "load_signer",
    "make_pin",
    "read_key_set",
    "read_record",
    "render_qr",
    "set_hash",
    "sign_key_set",
]
