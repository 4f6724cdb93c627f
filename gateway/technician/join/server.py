"""Calls to the service that a code names. The secret goes only to a server that passes every check."""

import contextlib
import http.client
import json
import ssl
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from gateway.common.broker import client_tls_context
from gateway.common.join_code import JoinCode, is_protected, pin_of
from gateway.edge.system.clock import since_synchronised_s
from gateway.technician.join.stopped import Stopped

_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 4 << 20
# OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID, X509_V_ERR_CERT_HAS_EXPIRED and X509_V_FLAG_NO_CHECK_TIME.
_NOT_YET_VALID, _EXPIRED, _NO_CHECK_TIME = 9, 10, 0x200000


def _validity(connection: http.client.HTTPConnection) -> list[float]:
    """The first and the last time of the server's certificate. Empty unless it was verified."""
    found: Any = isinstance(connection.sock, ssl.SSLSocket) and connection.sock.getpeercert()
    return [ssl.cert_time_to_seconds(found[name]) for name in ("notBefore", "notAfter")] if found else []


class Server:
    """Its methods raise Stopped."""

    def __init__(self, code: JoinCode, proof: str, *, may_set_clock: bool) -> None:
        if not is_protected(code.url):
            raise Stopped("plain_http", "This code is for plain HTTP, which is not safe.", may_pass=False)
        self._code, self._proof, self._may_set_clock = code, proof, may_set_clock
        self._url = urlsplit(code.url)
        self._authority: str | None = None

    def call(self, route: str, **body: object) -> Any:
        document = json.dumps({"secret": self._code.secret, "proof": self._proof, **body})
        with self._explaining():
            try:
                status, data = self._exchange(self._tls(), route, document)
            except ssl.SSLCertVerificationError as error:
                if error.verify_code != _NOT_YET_VALID or not self._move_clock_forward():
                    raise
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
        if not self._code.pin:
            return client_tls_context(None, None, None)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self._authority or self._fetch_authority())
        return context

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

    def _move_clock_forward(self) -> bool:
        """To the time of a server that passes every check but that of the dates. That one then follows."""
        if not self._may_set_clock or since_synchronised_s() is not None or not (context := self._tls()):
            return False
        context.verify_flags |= _NO_CHECK_TIME
        with contextlib.closing(self._connect(context)) as connection:
            first, last = _validity(connection)
            connection.request("GET", f"{self._url.path}/join/ca")
            now = parsedate_to_datetime(connection.getresponse().getheader("Date", "")).timestamp()
        # The code's date keeps an old certificate from bringing its own time along.
        if not max(first, self._code.made_after, time.time()) <= now <= last:
            return False
        time.clock_settime(time.CLOCK_REALTIME, now)
        return True

    def _connect(self, context: ssl.SSLContext | None) -> http.client.HTTPConnection:
        place = self._url.netloc
        connection = (
            http.client.HTTPSConnection(place, timeout=_TIMEOUT_S, context=context)
            if context
            else http.client.HTTPConnection(place, timeout=_TIMEOUT_S)
        )
        connection.connect()
        return connection

    def _exchange(self, context: ssl.SSLContext | None, route: str, body: str = "") -> tuple[int, bytes]:
        with contextlib.closing(self._connect(context)) as connection:
            # A clock that is behind would accept it.
            if (dates := _validity(connection)) and dates[1] < self._code.made_after:
                raise self._wrong_server("its certificate expired before the code was made")
            path, headers = f"{self._url.path}/join/{route}", {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body or None, headers)
            answer = connection.getresponse()
            return answer.status, answer.read(_MAX_ANSWER_BYTES)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in (_NOT_YET_VALID, _EXPIRED):
                raise self._wrong_server(error.verify_message.rstrip(".")) from None
            today = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
            raise Stopped(
                "clock",
                f"The server's certificate does not fit this machine's clock, which says {today} "
                f"({error.verify_message}). Set the clock, or wait until the network has. If it is right, "
                "renew the certificate.",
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
