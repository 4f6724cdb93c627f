"""Why a connection to a broker failed, in plain words, and how long to wait before the next one."""

import random
import ssl
import time

from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.backoff import Backoff

# MQTT 5 reason codes. paho translates those of MQTT 3.1.1 into them.
PACKET_TOO_LARGE, RETAIN_NOT_SUPPORTED, QOS_NOT_SUPPORTED = 0x95, 0x9A, 0x9B
_NOT_AUTHORIZED, _SERVER_UNAVAILABLE, _SERVER_SHUTTING_DOWN = 0x87, 0x88, 0x8B
_SEE_LOG = "see the broker's log"
_GATEWAY_NAMES = {"version": "version", "password": "password_file"}
_CLIENT_NAMES = {"version": "mqtt_version", "password": "the password"}
_CREDENTIALS = "check username, {password} and the certificate"
_ADVICE = {
    0x84: 'set {version} = "3.1.1"',
    # Under MQTT 3.1.1, some brokers also give this code for a keepalive that they do not allow.
    0x85: "set client_id and keepalive_s to values that the broker allows",
    0x86: _CREDENTIALS,
    _NOT_AUTHORIZED: f"{_CREDENTIALS}, and what the broker's ACL allows this client id",
    0x8A: "ask the broker's operator to lift the ban",
    0x8C: _CREDENTIALS,
    0x8E: "another program uses the same client id, so give each its own",
    0x90: "check prefix against the topics that the broker allows",
    PACKET_TOO_LARGE: "raise the broker's limit on the size of a packet",
    0x96: "raise the broker's limit on the rate of messages",
    0x97: "check the limits of the broker's account",
    RETAIN_NOT_SUPPORTED: "set retain = false",
    QOS_NOT_SUPPORTED: "allow QoS 1 on the broker",
    0x9C: "set url to the broker's new address",
    0x9D: "set url to the broker's new address",
}
# X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED
_DATE_ERRORS = {9: "is not yet valid", 10: "has expired"}
# X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH
NAME_ERRORS = (62, 64)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 3.0
_USEFUL_S, _STABLE_S = 0.5, 10.0


class Refused(ConnectionError):
    """The broker gave a reason code, in a CONNACK or a DISCONNECT."""

    def __init__(self, what: str, code: ReasonCode) -> None:
        self.code: int = code.value
        self.cause = f"{what} ({code})"
        self.advice = _advice(self.code, _GATEWAY_NAMES)
        super().__init__(f"{self.cause}; {self.advice}")

    def for_client(self) -> str:
        """The message for users of the cloud client, whose settings have other names than a gateway's."""
        return f"{self.cause}; {_advice(self.code, _CLIENT_NAMES)}"


class ClosedBeforeLogin(ConnectionError):
    def __init__(self) -> None:
        super().__init__("it closed the connection before login")


def publish_advice(code: ReasonCode) -> str:
    return "check the broker's ACL" if code.value == _NOT_AUTHORIZED else _advice(code.value, _GATEWAY_NAMES)


def _advice(code: int, names: dict[str, str]) -> str:
    return _ADVICE.get(code, _SEE_LOG).format_map(names)


def explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        if state := _DATE_ERRORS.get(error.verify_code):
            today = time.strftime("%Y-%m-%d", time.gmtime())
            return f"its certificate {state}; check this machine's clock, which says {today}"
        if error.verify_code in NAME_ERRORS:
            return "its certificate is for another name; use in url a name that is on the certificate"
        return f"its certificate is not trusted ({error.verify_message}); check url and ca_file"
    return str(error) or type(error).__name__


class ReconnectPauses:
    """Returns quickly to a broker that was away, and slowly to one that turns us away."""

    def __init__(self) -> None:
        self._away_s = 0.0
        self._turned_away = Backoff(2 * _FIRST_PAUSE_S, _LONGEST_PAUSE_S)

    def pause_s(self, error: Exception, connected_s: float | None) -> float:
        """`connected_s` is how long the login lasted, or None if there was none."""
        if isinstance(error, Refused):
            rejected = error.code not in (_SERVER_UNAVAILABLE, _SERVER_SHUTTING_DOWN)
        else:
            rejected = isinstance(error, ssl.SSLCertVerificationError | ValueError)
        if connected_s is None and not rejected:
            # The wait adds at most a quarter to the outage.
            self._turned_away.reset()
            pause_s = min(max(self._away_s / 4, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
            self._away_s += pause_s
        else:
            self._away_s = 0.0
            if connected_s and connected_s > _STABLE_S:
                self._turned_away.reset()
            useful = not rejected and connected_s and connected_s > _USEFUL_S
            pause_s = min(self._turned_away.failed(), _USEFUL_S if useful else _LONGEST_PAUSE_S)
        return pause_s * random.uniform(0.5, 1)
