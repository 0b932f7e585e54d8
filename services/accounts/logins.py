"""Starts and ends sign-ins. A cookie's token is valid only while this tenant has its row."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ARRAY, LargeBinary, Row, any_, bindparam, delete, exists, func, select

from models import Customer, Login, User, db
from tenants.directory import hash_token, new_token

CUSTOMER_LIFETIME = timedelta(days=30)
STAFF_LIFETIME = timedelta(hours=12)
TOTP_LIFETIME = timedelta(minutes=10)

# Built once, since every request of a signed-in user runs it, and building takes longer than that.
_VALID = (
    select(Login.token_hash, User)
    .join(User)
    .where(Login.token_hash == any_(bindparam("hashes", type_=ARRAY(LargeBinary))))
    .where(Login.expires_at > func.now())
    .where(Login.awaits_totp == bindparam("awaiting_totp"))
    .where(~exists().where(Customer.id == User.customer_id, Customer.blocked))
)
_VALID_STAFF = _VALID.with_only_columns(User.role, User.email).where(User.role != "customer")


def start(user: User, *, awaits_totp: bool = False) -> str:
    """Sign a user in, and return the token for their cookie."""
    db.session.execute(delete(Login).where(Login.user_id == user.id, Login.expires_at < func.now()))
    lifetime = CUSTOMER_LIFETIME if user.role == "customer" else STAFF_LIFETIME
    token = new_token()
    db.session.add(
        Login(
            token_hash=hash_token(token),
            user_id=user.id,
            awaits_totp=awaits_totp,
            expires_at=func.now() + (TOTP_LIFETIME if awaits_totp else lifetime),
        )
    )
    return token


def users_of(tokens: Sequence[str], *, awaiting_totp: bool = False) -> dict[str, User]:
    """Return the user of each valid token, by token. A blocked customer's token is not valid."""
    by_hash = {hash_token(token): token for token in tokens}
    found = db.session.execute(_VALID, {"hashes": list(by_hash), "awaiting_totp": awaiting_totp})
    return {by_hash[token_hash]: user for token_hash, user in found}


def staff_of(tokens: Sequence[str]) -> Row[str, str] | None:
    """Return the role and address of the staff member among these tokens, without the ORM."""
    given = {"hashes": [hash_token(token) for token in tokens], "awaiting_totp": False}
    return db.session.connection().execute(_VALID_STAFF, given).first()


def count(user: User) -> int:
    """Count the user's valid sign-ins."""
    live = Login.user_id == user.id, Login.expires_at > func.now(), ~Login.awaits_totp
    return db.session.scalars(select(func.count()).where(*live)).one()


def end(token: str) -> bool:
    """End a sign-in. Returns False if it had ended already."""
    ended = delete(Login).filter_by(token_hash=hash_token(token)).returning(Login.user_id)
    return db.session.scalar(ended) is not None


def end_all(user: User) -> None:
    # A sign-in that is under way holds this lock, and must be among those that end.
    db.session.execute(select(User.id).filter_by(id=user.id).with_for_update(key_share=True))
    db.session.execute(delete(Login).filter_by(user_id=user.id))
