"""Calls to the service that a code names. The secret goes only to a server that passes every check."""

import contextlib
import http.client
import json
import ssl
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from gateway.common.broker import EXPIRED, allow_slow_clock, client_tls_context
from gateway.common.join_code import JoinCode, is_protected, pin_of
from gateway.technician.join.stopped import Stopped

_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 4 << 20


class Server:
    """Its methods raise Stopped."""

    def __init__(self, code: JoinCode, proof: str) -> None:
        if not is_protected(code.url):
            raise Stopped("plain_http", "This code is for plain HTTP, which is not safe.", may_pass=False)
        self._code, self._proof = code, proof
        self._url = urlsplit(code.url)
        self._authority: str | None = None

    def call(self, route: str, **body: object) -> Any:
        document = json.dumps({"secret": self._code.secret, "proof": self._proof, **body})
        with self._explaining():
            status, data = self._exchange(self._tls(), route, document)
        with contextlib.suppress(ValueError, KeyError, TypeError):
            answer = json.loads(data)
            if status == http.HTTPStatus.OK:
                return answer
            final = status in (404, 410, 413, 422)
            raise Stopped(answer["reason"], f"The service refuses: {answer['detail']}.", may_pass=not final)
        raise Stopped("network", f"{self._code.url} does not answer as the service does (HTTP {status}).")

    def _tls(self) -> ssl.SSLContext | None:
        if self._url.scheme != "https":
            return None
        if self._code.pin:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(cadata=self._authority or self._fetch_authority())
        else:
            context = client_tls_context(None, None, None)
        return allow_slow_clock(context, self._code.made_after)

    def _fetch_authority(self) -> str:
        """A server need not send its CA in the handshake. The request holds nothing, and the pin decides."""
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        status, data = self._exchange(unchecked, "ca")
        if status >= http.HTTPStatus.INTERNAL_SERVER_ERROR:
            raise ConnectionError(f"HTTP {status}")
        if pin_of(text := data.decode("latin-1")) != self._code.pin:
            raise self._wrong_server("its CA is not the pinned one")
        self._authority = text
        return text

    def _exchange(self, context: ssl.SSLContext | None, route: str, body: str = "") -> tuple[int, bytes]:
        place = self._url.netloc
        connection = (
            http.client.HTTPSConnection(place, timeout=_TIMEOUT_S, context=context)
            if context
            else http.client.HTTPConnection(place, timeout=_TIMEOUT_S)
        )
        with contextlib.closing(connection):
            path, headers = f"{self._url.path}/join/{route}", {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body or None, headers)
            answer = connection.getresponse()
            return answer.status, answer.read(_MAX_ANSWER_BYTES)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            if error.verify_code != EXPIRED:
                raise self._wrong_server(error.verify_message.rstrip(".")) from None
            today = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
            raise Stopped(
                "clock",
                f"The server's certificate has expired by this machine's clock, {today}. "
                "Renew it, or set the clock.",
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Stopped(
                "network", f"{self._code.url} cannot be reached ({error}). Check the network."
            ) from None

    def _wrong_server(self, cause: str) -> Stopped:
        return Stopped(
            "wrong_server",
            f"{self._url.netloc} is not the server that made this code: {cause}. The code was not sent. "
            "Check whether this network has a sign-in page.",
        )
