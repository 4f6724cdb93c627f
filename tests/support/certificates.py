"""A throwaway certificate authority."""

import datetime
import ipaddress
import itertools
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class Pair(NamedTuple):
    cert_file: Path
    key_file: Path


class Authority:
    """Writes its own certificate to `ca_file`, and those that it issues beside it."""

    def __init__(self, folder, name="test-ca", valid_days=(-3650, 3650)):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._name = name
        self._numbers = itertools.count(1)
        self._key = ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = (
            _draft(name, self._key, name, self._key, valid_days)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self.ca_file = self.folder / f"{name}.crt"
        self.ca_file.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    def server(self, hosts=("127.0.0.1", "localhost"), **faults):
        """Faults: `expired`, `not_yet_valid`, `self_signed`, or `days` until it expires."""
        names = x509.SubjectAlternativeName([_host(host) for host in hosts])
        return self._issue(
            "server", [names, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])], **faults
        )

    def client(self, name="client", **faults):
        return self._issue(name, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])], **faults)

    def _issue(self, name, extensions, *, expired=False, not_yet_valid=False, self_signed=False, days=365):
        key = ec.generate_private_key(ec.SECP256R1())
        issuer, issuer_key = (name, key) if self_signed else (self._name, self._key)
        valid_days = (-30, -1) if expired else (7, 365) if not_yet_valid else (-1, days)
        draft = _draft(name, key, issuer, issuer_key, valid_days)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=False)
        stem = f"{self._name}-{name}-{next(self._numbers)}"
        pair = Pair(self.folder / f"{stem}.crt", self.folder / f"{stem}.key")
        pem = serialization.Encoding.PEM
        pair.cert_file.write_bytes(draft.sign(issuer_key, hashes.SHA256()).public_bytes(pem))
        pair.key_file.touch(mode=0o600)
        pair.key_file.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return pair


def _draft(name, key, issuer, issuer_key, valid_days):
    now = datetime.datetime.now(datetime.UTC)
    start, end = (now + datetime.timedelta(days=days) for days in valid_days)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, issuer)]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    )


def _host(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
