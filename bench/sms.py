"""Times a customer who uploads a list of recipients and sends it, through the storefront."""

import secrets
import time

import psycopg
from argon2 import PasswordHasher

from bench.browser import Browser
from bench.shop import Shop
from bench.waiting import Failure

RECIPIENTS = 10_000
ROUNDS = 3
EMAIL = "sender@example.com"


def _sender(shop: Shop, database: psycopg.Connection) -> Browser:
    """Return the browser of a signed-in customer with a number, credit and no daily cap."""
    wallet, password = shop.call("POST", "/customers", email=EMAIL)["id"], secrets.token_hex()
    database.execute(
        """
        WITH wallet AS (UPDATE customers SET sms_cap_lifted = true WHERE id = %s RETURNING *)
        INSERT INTO users (tenant_id, id, email, role, customer_id, password_hash)
        SELECT tenant_id, 'usr_bench', email, 'customer', id, %s FROM wallet
        """,
        [wallet, PasswordHasher().hash(password)],
    )
    shop.call("POST", "/connections", name="sms", provider="sandbox", settings={})
    shop.call("POST", "/numbers", number="+48500900100", connection="sms", customer=wallet)
    shop.call("POST", "/rates", direction="out", prefix="+48", price="0.04")
    shop.top_up(EMAIL, "100000.00")
    browser = Browser(shop.port)
    browser.open("/account/sign-in")
    browser.submit(email=EMAIL, password=password)
    return browser


def list_seconds(shop: Shop, database: psycopg.Connection, recipients: int) -> list[float]:
    """Time each round from the upload, through the review, until the progress page is read."""
    browser, taken = _sender(shop, database), []
    rows = (f"Sample name {number},+48 600 1{number:05}\n" for number in range(recipients))
    sheet = ("Name,Phone\n" + "".join(rows)).encode()
    for _ in range(ROUNDS):
        browser.open("/account/sms")
        began = time.perf_counter()
        browser.submit(sheet, sender="+48500900100", text="A sample offer")
        browser.submit()
        taken.append(time.perf_counter() - began)
        stored = "SELECT FROM messages WHERE bulk_id = %s"
        if database.execute(stored, [browser.path.rpartition("/")[2]]).rowcount != recipients:
            raise Failure("The list was not accepted whole.")
        browser.path += "/cancel"
        browser.submit()
    shop.wait_until_idle()
    shop.installation.command("audit")
    return taken
