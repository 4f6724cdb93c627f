"""The first admin, signed in to an installed server's console through Caddy."""

import contextlib
import re
import ssl
import time
import uuid

import httpx2

from tests.support.waiting import wait_for


class Console(httpx2.Client):
    """The server is `name`, and is reached at a loopback port. `printed` is what its installer said."""

    def __init__(self, name, port, ca, printed, patience_s=60):
        super().__init__(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Host": name},
            verify=ssl.create_default_context(cadata=ca),
            event_hooks={"request": [lambda request: request.extensions.update(sni_hostname=name)]},
            timeout=patience_s,
            trust_env=False,
        )
        self._patience_s = patience_s
        self.wait("/healthz", broker=True)
        password = re.search(r"as admin, with the password (\S+)", printed)[1]
        session = self.send_json("/console/api/session", name="admin", password=password)
        self.headers["X-CSRF-Token"] = session["csrf_token"]

    def send_json(self, path, **body):
        answer = self.post(path, json=body, headers={"Idempotency-Key": uuid.uuid4().hex})
        assert answer.is_success, answer.text
        return answer.json()

    def wait(self, path, **wanted):
        seen = {}

        def is_so():
            time.sleep(self._patience_s / 600)
            with contextlib.suppress(httpx2.TransportError, ValueError):
                seen.update(self.get(path).json())
            return wanted.items() <= seen.items()

        try:
            wait_for(is_so, f"{path} to have {wanted}", self._patience_s)
        except AssertionError as error:
            raise AssertionError(f"{error}: {seen}") from None

    def opens(self, gateway, door):
        """`door` is the simulator's."""
        self.wait(f"/v1/gateways/{gateway}", online=True)
        before = door.pulses, door.releases
        result = self.send_json(f"/v1/gateways/{gateway}/doors/front/open")
        assert result["outcome"] == "confirmed", result
        wait_for(lambda: door.releases > before[1], "the release", self._patience_s)
        assert (door.pulses, door.releases) == (before[0] + 1, before[1] + 1)
