"""Checks two-step sign-in codes from an authenticator app (RFC 6238)."""

import hmac
import re
import time

import pyotp
from sqlalchemy import update

from models import User, db
from tenants.scope import current_tenant, current_vault

STEP_SECONDS = 30


def new_secret() -> str:
    return pyotp.random_base32()


def is_secret(text: str) -> bool:
    return bool(re.fullmatch("[A-Z2-7]{32}", text))


def app_link(user: User, secret: str) -> str:
    """Return the `otpauth:` link that adds the secret to an authenticator app."""
    return pyotp.TOTP(secret).provisioning_uri(
        name=user.email, issuer_name=current_tenant().name.replace(":", " ")
    )


def _step_of(secret: str, code: str) -> int | None:
    """Return the time step that a code is right for, or None. A phone's clock may be one off."""
    now, typed = int(time.time()) // STEP_SECONDS, "".join(code.split()).encode()
    for step in (now, now - 1, now + 1):
        if hmac.compare_digest(pyotp.TOTP(secret).generate_otp(step).encode(), typed):
            return step
    return None


def turn_on(user: User, secret: str, code: str) -> bool:
    """Turn on two-step sign-in. Returns False if the code does not prove the app has the secret."""
    step = _step_of(secret, code)
    if step:
        user.sealed_totp, user.totp_step = current_vault().seal(secret, "totp"), step
    return bool(step)


def turn_off(user: User) -> None:
    user.sealed_totp, user.totp_step = None, 0


def use(user: User, code: str) -> bool:
    """Use up a code, and tell whether it was right. It works once, even if sent twice at once."""
    step = user.sealed_totp and _step_of(current_vault().unseal(user.sealed_totp, "totp"), code)
    if not step:
        return False
    unused = update(User).where(User.id == user.id, User.totp_step < step)
    return db.session.scalar(unused.values(totp_step=step).returning(User.id)) is not None
