"""Signs and checks the header that marks a drill's request. Only this installation can make it.

It changes no verdict. It keeps a drill from raising the warnings that a provider's repeats raise.
"""

import hashlib

from itsdangerous import BadData, URLSafeTimedSerializer

from tenants.root_key import root_key

HEADER = "Drill-Mark"
GOOD_FOR_SECONDS = 3600


def headers(body: bytes) -> dict[str, str]:
    """Return the header to add to a drill's request, once it is signed and its body is final."""
    return {HEADER: _signer().dumps(_digest(body))}


def is_genuine(mark: str | None, body: bytes) -> bool:
    if not mark:
        return False
    try:
        return bool(_signer().loads(mark, max_age=GOOD_FOR_SECONDS) == _digest(body))
    except BadData:
        return False


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


def _signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(
        root_key(),
        salt="drill mark",
        signer_kwargs={"digest_method": hashlib.sha256},
    )
