"""Verified TLS, and what to say when it fails."""

import ssl
from datetime import datetime

from cryptography import x509

from flotdose_adapters.links.trouble import LinkError, read_file
from flotdose_adapters.mqtt.config import MqttConfig


def context(config: MqttConfig) -> ssl.SSLContext:
    files = [
        path for path in (config.ca_certificate, config.certificate, config.private_key) if path
    ]
    for path in files:
        read_file(path)  # ssl would not say which one is missing
    try:
        tls = ssl.create_default_context(cafile=config.ca_certificate)
        if config.certificate:
            tls.load_cert_chain(config.certificate, config.private_key, password="")
    except ssl.SSLError:
        raise LinkError(
            f"cannot use {', '.join(map(str, files))}. Each must be PEM, "
            "and the key must be the certificate's and have no passphrase"
        ) from None
    return tls


def expiries(config: MqttConfig, sock: object) -> dict[str, datetime]:
    certificates = {}
    if isinstance(sock, ssl.SSLSocket) and (der := sock.getpeercert(binary_form=True)):
        certificates[config.url] = x509.load_der_x509_certificate(der)
        if path := config.certificate:
            certificates[str(path)] = x509.load_pem_x509_certificate(read_file(path))
    return {whose: each.not_valid_after_utc for whose, each in certificates.items()}


def translate(error: Exception) -> Exception:
    if isinstance(error, ssl.SSLCertVerificationError):
        return LinkError(
            f"its certificate is refused: {error.verify_message.rstrip('.')}. Set ca_certificate "
            "to the authority that signed it, and use the host name that it was made for"
        )
    if isinstance(error, ssl.SSLError):
        return LinkError(f"TLS failed ({error.reason}). Check that this is the broker's TLS port")
    if isinstance(error, ConnectionResetError):  # what a plain port may do to a TLS greeting
        return LinkError("the connection was reset. Check that mqtts:// leads to a TLS port")
    return error
