"""What a cloud service imports to open doors. See docs/client.md."""

from gateway.client.asynchronous import AsyncClient
from gateway.client.blocking import Client, Subscription
from gateway.client.credentials import Signer, load_enrolment, load_signer
from gateway.client.messages import Event, Result, Status
from gateway.client.subscription import AsyncSubscription
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Outcome

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Enrolment",
    "Event",
    "Outcome",
    "Result",
    "Signer",
    "Status",
    "Subscription",
    "load_enrolment",
    "load_signer",
]
