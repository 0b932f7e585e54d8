"""Helpers for the ways into an account: sign-ins, second factors, reset links and API keys."""

import pyotp
import requests

from models import db
from services.accounts import one_time_links
from tests.support.shop import ANNA
from tests.support.visitors import PASSWORD

NEW_PASSWORD = "another sample password"


def is_signed_in(visitor, path="/account"):
    return visitor.get(path).path.rstrip("/") == path


def turn_on_totp(visitor, area="/account"):
    page = visitor.get(f"{area}/security")
    app = pyotp.TOTP(page.texts(".copyable code")[0])
    assert "is on" in page.submit("Turn on", current=PASSWORD, code=app.now())
    return app


def reset_link(shop, email=ANNA, role="customer"):
    with shop.scope():
        link = one_time_links.issue(email, role, "reset")
        db.session.commit()
    return link


def make_api_key(visitor, path="/console/api-keys"):
    return visitor.get(path).submit("Make a key", label="Till").texts(".copyable code")[0]


def api_key_works(shop, key):
    headers = {"Authorization": f"Bearer {key}"}
    return requests.get(f"{shop.installation.url}/api/v1/products", headers=headers).ok
