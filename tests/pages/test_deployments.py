"""The pages work under settings that differ from those of the shared test installation."""

import re

import pytest

from app import create_app
from tests.support.shop import ANNA


@pytest.fixture
def client_with(installation):
    apps = []

    def make(**settings):
        apps.append(create_app(installation.settings(**settings)))
        return apps[-1].test_client()

    yield make
    for app in apps:
        app.extensions["gate"].pool.close()


def ask_for_a_reset(client, url, email=ANNA, **headers):
    page = client.get(f"{url}/account/forgot", buffered=True)
    fields = {"csrf_token": re.search('"csrf_token" value="(.*?)"', page.text)[1], "email": email}
    headers["Referer"] = url
    return client.post(
        f"{url}/account/forgot", data=fields, headers=headers, buffered=True
    ).status_code


def test_under_https_the_cookie_is_bound_to_its_host(client_with, shop):
    client = client_with(base_url="https://shops.example.com")

    page = client.get(f"https://{shop.slug}.shops.example.com/contact", buffered=True)

    assert re.fullmatch(
        r"__Host-session=\S+; Secure; HttpOnly; Path=/; SameSite=Lax", page.headers["Set-Cookie"]
    )
    assert "Strict-Transport-Security" in page.headers


def test_without_redis_the_limits_still_hold(client_with, shop, tmp_path):
    client = client_with(REDIS_URL=f"unix://{tmp_path}/no.sock")

    statuses = [ask_for_a_reset(client, f"http://{shop.slug}.localhost") for _ in range(6)]

    assert statuses == [200] * 5 + [429]


@pytest.mark.parametrize(("proxies", "last"), [(0, 429), (1, 200)])
def test_a_forwarded_address_counts_only_behind_a_proxy(client_with, shop, proxies, last):
    client = client_with(proxies=proxies, buyers_per_address=3)
    url = f"http://{shop.slug}.localhost"

    statuses = [
        ask_for_a_reset(
            client, url, f"{number}@example.com", **{"X-Forwarded-For": f"192.0.2.{number}"}
        )
        for number in range(4)
    ]

    assert statuses == [200] * 3 + [last]


def test_without_the_database_a_buyer_gets_a_page_in_their_language(client_with, shop, tmp_path):
    client = client_with(DATABASE_URL=f"postgresql:///none?host={tmp_path}")

    page = client.get(
        f"http://{shop.slug}.localhost/", headers={"Accept-Language": "pl"}, buffered=True
    )

    assert (page.status_code, page.mimetype) == (503, "text/html")
    assert '<html lang="pl">' in page.text
