"""A running gateway on both transports, with TLS. By default its clock is untrusted, so it challenges."""

import contextlib
from types import SimpleNamespace

from gateway.client import Client
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.store import Store
from tests.support.waiting import wait_for


@contextlib.contextmanager
def real_gateway(folder, clock="untrusted"):
    with (
        Mosquitto(folder, tls=True, passwords={"store-17": "secret", "cloud": "secret"}) as broker,
        Listener(broker, username="cloud", password="secret") as listener,
        Store(folder, broker=broker, sensors=("lock_sensor",), gateway={"clock": clock}) as store,
    ):
        (folder / "password").write_text("secret\n")
        (folder / "store-17.json").write_text(store.enrolment_file.read_text())
        store.tables["mqtt"].update(username="store-17", password_file="password")
        store.tables["https"].update(broker.authority.server()._asdict())
        store.tables["boards.main"].update(timeout_s=2, poll_s=0.02)
        urls = {"mqtt": broker.url, "https": f"https://127.0.0.1:{store.port}"}
        options = {"signer": store.key, "gateways": [store.enrolment], "ca_file": broker.ca_file}
        options |= {"username": "cloud", "password": "secret"}
        door = store.door

        def at_rest():
            """Waits until the gateway has seen the lock relocked, and returns the releases so far."""
            door.clear()
            with Client(urls["https"], **options) as client:
                wait_for(
                    lambda: (
                        not door.released
                        and client.status("store-17").status["doors"]["front"]["lock"] == "locked"
                    )
                )
            return door.releases

        store.start()
        listener.wait("doors/store-17/status")
        yield SimpleNamespace(folder=folder, door=door, urls=urls, options=options, at_rest=at_rest)
