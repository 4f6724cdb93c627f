"""The CA of a server that has no public name. Caddy signs with it, and each store pins it."""

import ipaddress
import re
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.errors import UserError

_LOCAL = re.compile(r"[^.]*|.*\.(arpa|corp|example|home|internal|invalid|lan|local(domain|host)?|test)")
_NAME = re.compile(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?")


def read_domain(typed: str) -> tuple[str, bool]:
    """The host as a URL has it, and whether a public CA could sign for it. Raises UserError."""
    host = typed.strip().lower().removeprefix("https://").rstrip("/.")
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        if not _NAME.fullmatch(host):
            raise UserError(
                f"--domain {typed!r}: give a name such as doors.example.com or an IP address, with no port "
                "or path. Write a Chinese name in its xn-- form"
            ) from None
        return host, not _LOCAL.fullmatch(host)
    return f"[{address}]" if address.version == 6 else str(address), False


def make_ca(host: str) -> tuple[str, str]:
    """Its certificate and its key, in PEM. It lasts long, because a new one needs a visit to each store."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"door-gateway CA for {host}"[:64])])
    usage = x509.KeyUsage(
        False,
        False,
        False,
        False,
        False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    years = timedelta(days=365)
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - 5 * years, now + 30 * years
        )
        .add_extension(x509.BasicConstraints(ca=True, path_length=1), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem).decode(), private.decode()
