"""The dashboard listens on loopback, unless it has TLS or is told to do without."""

import ipaddress
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509

from flotdose.errors import ConfigError


class Listener(NamedTuple):
    """A bound socket, with the names that the dashboard answers to."""

    socket: socket.socket
    tls: ssl.SSLContext | None
    names: frozenset[str]

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http{'s' if self.tls else ''}://{f'[{host}]' if ':' in host else host}:{port}/"

    def answers_to(self, host: str) -> bool:
        """Another site can point its own name at our address, and would then be our origin."""
        with suppress(ValueError):
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
            return any(fnmatch(name, own) for own in self.names) or bool(ipaddress.ip_address(name))
        return False


def listen(
    address: str,
    certificate: Path | None = None,
    private_key: Path | None = None,
    *,
    plain_text: bool = False,
    names: Iterable[str] = (),
) -> Listener:
    if plain_text and certificate:
        raise ConfigError("--plain-text contradicts --certificate. Keep one")
    if private_key and not certificate:
        raise ConfigError("--private-key needs --certificate")
    host, port = _host_and_port(address)
    own = {"localhost", host, socket.gethostname(), *names}
    tls = None
    if certificate:
        tls, certified = _tls(certificate, private_key)
        own |= certified
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, place = min(found, key=lambda each: each[0])  # IPv4 comes first
        if not (tls or plain_text or ipaddress.ip_address(place[0]).is_loopback):
            raise ConfigError(
                f"--listen {address}: other computers could reach it, and passwords would cross "
                "the network unencrypted. Give --certificate and --private-key, or --plain-text"
            )
        bound = socket.create_server(place, family=family)
    except (OSError, UnicodeError) as error:
        raise OSError(f"cannot listen on {address}: {error}. Give --listen another") from None
    return Listener(bound, tls, frozenset(name.lower() for name in own))


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and not parts.path:
            return parts.hostname, parts.port
    raise ConfigError(f"--listen {address}: write it like 127.0.0.1:8470 or [::1]:8470")


def _tls(certificate: Path, private_key: Path | None) -> tuple[ssl.SSLContext, set[str]]:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, private_key, password="")
        extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"{certificate}, {private_key or 'no --private-key'}: {error}. "
            "Give a certificate and its key, both in PEM, and the key without a password"
        ) from None
    lists = (e.value for e in extensions if isinstance(e.value, x509.SubjectAlternativeName))
    return context, {name for each in lists for name in each.get_values_for_type(x509.DNSName)}
