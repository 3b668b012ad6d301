"""The status codes that a person can do something about."""

from asyncua import ua
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from flotdose_adapters.links.trouble import LinkError
from flotdose_adapters.opcua.nodes import MISSING
from flotdose_adapters.opcua.security import TRUST_US

_LOG_IN = "Check username and password_file, and that user's rights"
_ENCRYPT = "The server wants encryption: remove plain_text"

MENDS = {
    "BadSecurityChecksFailed": TRUST_US,
    "BadCertificateUntrusted": TRUST_US,
    "BadCertificateInvalid": TRUST_US,
    "BadCertificateTimeInvalid": TRUST_US,
    "BadUserAccessDenied": _LOG_IN,
    "BadIdentityTokenInvalid": _LOG_IN,
    "BadIdentityTokenRejected": _LOG_IN,
    "BadSecurityPolicyRejected": _ENCRYPT,
    "BadSecurityModeRejected": _ENCRYPT,
    "BadSecurityModeInsufficient": _ENCRYPT,
    "BadTooManySessions": "Close another client, or allow more sessions on the server",
    "BadWriteNotSupported": "Try the other setting of write_timestamps",
}
OF_A_READ = {
    "BadNodeIdUnknown": MISSING,
    "BadNodeIdInvalid": MISSING,
    "BadAttributeIdInvalid": "not a variable. `flotdose browse` lists those that are",
    "BadNotReadable": "not readable. Allow it on the server",
    "BadUserAccessDenied": f"not readable. {_LOG_IN}",
}
"""These are faults of wiring. Any other Bad status is the instrument's."""


def word(status: ua.StatusCode) -> str:
    return f"{status.name}. {MENDS.get(status.name, status.doc.rstrip('.'))}"


def translate(error: Exception) -> Exception:
    if isinstance(error, UaStatusCodeError):
        return LinkError(word(ua.StatusCode(error.code)))
    if isinstance(error, UaError) and "No matching endpoints" in str(error):
        return LinkError(_ENCRYPT)
    return error
