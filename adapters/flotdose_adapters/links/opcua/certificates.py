"""The certificates by which OPC UA applications know each other."""

import os
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from flotdose_adapters.links.errors import LinkError, read_file
from flotdose_adapters.translation import Text

LIFETIME = timedelta(days=3650)
BACKDATED = timedelta(days=2)  # a PLC's clock may be behind, or on local time
MAKE_IT = Text("`flotdose certificate CONFIG` makes it")


def create(certificate_path: Path, key_path: Path, lifetime: timedelta = LIFETIME) -> None:
    """Write a new self-signed certificate, and a key that only its owner can read.

    asyncua's builder cannot back-date one, and marks it as an authority, which servers may refuse.
    """
    host, now = socket.gethostname(), datetime.now(UTC)
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)  # some PLCs take no more
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, f"flotdose@{host}"[:64]),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "flotdose"),
        ]
    )
    names = [
        x509.UniformResourceIdentifier(f"urn:{host}:flotdose"),
        x509.DNSName(host),
    ]
    roles = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    usage = x509.KeyUsage(  # OPC 10000-6, 6.2.2
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_cert_sign=True,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    public = key.public_key()
    certificate = (
        x509.CertificateBuilder(
            name, name, public, x509.random_serial_number(), now - BACKDATED, now + lifetime
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(roles), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key_path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(key_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(pem)
    save(certificate, certificate_path)


def save(certificate: x509.Certificate, path: Path) -> None:
    encoding = serialization.Encoding.PEM if path.suffix == ".pem" else serialization.Encoding.DER
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(certificate.public_bytes(encoding))


def load(path: Path, fix: str = MAKE_IT) -> x509.Certificate:
    content = read_file(path, fix)
    is_pem = b"-----BEGIN" in content
    try:
        return (x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate)(
            content
        )
    except ValueError:
        raise LinkError(
            Text("{path}: not a certificate in DER or PEM. {fix}", path=path, fix=fix)
        ) from None


def load_key(path: Path, certificate: x509.Certificate) -> rsa.RSAPrivateKey:
    content = read_file(path, MAKE_IT)
    try:
        # Validating it would hold the cycle up by some 50 ms at each attempt, and it is our own.
        key = serialization.load_pem_private_key(content, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError):
        raise LinkError(
            Text(
                "{path}: not a PEM key without a passphrase. {make_it}", path=path, make_it=MAKE_IT
            )
        ) from None
    if not isinstance(key, rsa.RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise LinkError(
            Text(
                "{path}: not the RSA key of our certificate. {make_it}", path=path, make_it=MAKE_IT
            )
        )
    return key


def application_uri(certificate: x509.Certificate) -> str:
    """Servers refuse a client that calls itself anything else."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                return uri
    raise LinkError(Text("our certificate names no application URI. {make_it}", make_it=MAKE_IT))


def fingerprints(certificate: x509.Certificate) -> dict[str, str]:
    """Most PLC tools show the SHA-1 one, as the "thumbprint"."""
    digests = {"SHA-256": hashes.SHA256(), "SHA-1": hashes.SHA1()}
    return {name: certificate.fingerprint(d).hex().upper() for name, d in digests.items()}


def describe(certificate: x509.Certificate) -> str:
    rows = {
        "Subject": ascii(certificate.subject.rfc4514_string())[1:-1],
        "Ends": f"{certificate.not_valid_after_utc:%Y-%m-%d}",
        **fingerprints(certificate),
    }
    return "\n".join(f"  {label:8} {text}" for label, text in rows.items())
