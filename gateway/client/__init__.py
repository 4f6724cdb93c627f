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
from gateway.protocol.names import Outcome

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "ConnectionChange",
    "Enrolment",
    "Event",
    "Gap",
    "Notice",
    "Outcome",
    "Pass",
    "Result",
    "Signer",
    "Status",
    "Subscription",
    "Unverified",
    "check_code",
    "check_hours",
    "issue_pass",
    "load_enrolment",
    "load_signer",
    "make_pin",
    "read_record",
    "render_qr",
    "sign_key_set",
]
