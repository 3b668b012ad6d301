"""A channel is signed and encrypted, to the one server whose certificate is pinned."""

from datetime import UTC, datetime

from asyncua import Client, ua
from asyncua.crypto import security_policies as policies
from cryptography import x509

from flotdose_adapters.links.errors import LinkError
from flotdose_adapters.links.opcua import certificates
from flotdose_adapters.links.opcua.config import OpcUaConfig
from flotdose_adapters.translation import Text

STRONGEST_FIRST = (
    policies.SecurityPolicyAes256Sha256RsaPss,
    policies.SecurityPolicyAes128Sha256RsaOaep,
    policies.SecurityPolicyBasic256Sha256,
)
ENCRYPTED = ua.MessageSecurityMode.SignAndEncrypt
TRUST_IT = Text("`flotdose trust CONFIG` shows the server's certificate and pins it")
TRUST_US = Text("Add our certificate to the server's trusted ones, and check the server's clock")


async def secure(client: Client, config: OpcUaConfig) -> dict[str, datetime]:
    """Give the client its keys. Returns when each side's certificate ends."""
    ours = certificates.load(config.certificate)
    key = certificates.load_key(config.private_key, ours)
    pinned = certificates.load(config.server_certificate, TRUST_IT)
    policy_uri, shown = await discover(config)
    if shown != pinned:
        raise LinkError(
            Text(
                "its certificate is not the one pinned in {server_certificate}. If it was "
                "renewed, {trust_it}",
                server_certificate=config.server_certificate,
                trust_it=TRUST_IT,
            )
        )
    ends = {config.certificate: ours, config.server_certificate: pinned}
    for path, certificate in ends.items():
        if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
            raise LinkError(
                Text(
                    "{path} ended on {end:%Y-%m-%d}. Renew it, and trust the new one",
                    path=path,
                    end=end,
                )
            )
    policy = next(policy for policy in STRONGEST_FIRST if policy_uri == policy.URI)
    client.application_uri = certificates.application_uri(ours)
    client.security_policy = policy(pinned, ours, key, ENCRYPTED)  # type: ignore[assignment]
    client.uaclient.set_security(client.security_policy)
    return {str(path): certificate.not_valid_after_utc for path, certificate in ends.items()}


async def discover(config: OpcUaConfig) -> tuple[str, x509.Certificate]:
    """The strongest policy that the server offers, and the certificate that it claims."""
    endpoints = await Client(config.url, config.timeout_s).connect_and_get_server_endpoints()
    offered = {e.SecurityPolicyUri: e for e in endpoints if e.SecurityMode == ENCRYPTED}
    for policy in STRONGEST_FIRST:
        if endpoint := offered.get(policy.URI):
            return policy.URI, x509.load_der_x509_certificate(own_certificate(endpoint))
    raise LinkError(
        Text(
            "it offers no encryption with Basic256Sha256 or better. Turn on Sign & "
            "Encrypt there or, on a network that you trust, set plain_text = true"
        )
    )


def own_certificate(endpoint: ua.EndpointDescription) -> bytes:
    """The server's own, in DER, without those of its issuers that may follow."""
    chain = endpoint.ServerCertificate or b""
    return chain[: 4 + int.from_bytes(chain[2:4])]
