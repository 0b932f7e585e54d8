"""These tests walk every page and form during a restore hold, so that none can ignore it."""

import re

from tests.support import banking
from tests.support.deployment.name_server import NameServer
from tests.support.shop import ANNA
from tests.support.tour import Tour

BOOKS = ("ledger", "deliveries", "orders", "top_ups", "refunds", "messages")
LEFT_ALONE = re.compile("sign-|setup|security|^/operator/tenants|remove|block|pause|/new")
"""These would end the walk, or name a real provider's host."""
TYPED = {"amount": "1", "reason": "A reason", "text": "A text"}


def forms_of(page):
    for form in page.html.select("form[method=post i]"):
        for button in form.select("button"):
            inputs = form.select("input[name]:not([type=checkbox], [type=file]), input[checked]")
            fields = {field["name"]: field.get("value", "") for field in inputs}
            fields |= {field["name"]: field.text.strip() for field in form.select("textarea[name]")}
            for select in form.select("select[name]"):
                options = select.select("[selected]") or select.select("option")
                fields[select["name"]] = options[0]["value"]
            fields |= {name: value for name, value in TYPED.items() if fields.get(name) == ""}
            fields |= {button["name"]: button.get("value", "")} if button.get("name") else {}
            yield button.get("formaction") or form.get("action") or page.path, fields


def test_every_page_opens_and_no_form_sells_or_sends(own_installation, smtp):
    with NameServer() as names:
        own_installation.environment |= {
            "PAIDONCE_ALLOW_PRIVATE_URLS": "1",
            "PAIDONCE_DNS_SERVER": names.address,
        }
        own_installation.up()
        tour = Tour(own_installation)
        paths = tour.paths("GET")
        own_installation.sql("UPDATE installation SET restored_to = now()")
        own_installation.stop()
        own_installation.up(PAIDONCE_SMTP_URL=smtp.url)
        counting = f"SELECT {', '.join(f'(SELECT count(*) FROM {table})' for table in BOOKS)}"
        before = own_installation.sql(counting)

        forms = {}
        for endpoint, path in paths.items():
            page = (visitor := tour.visitor_for(endpoint)).get(path)
            assert page.status < 500, path
            for url, fields in forms_of(page):
                forms.setdefault(url, (visitor, fields))
        forms["/console/transfers"][1].update(banking.received(ANNA, "77,70", "FT99"))
        refused = []
        for url, (visitor, fields) in forms.items():
            if not LEFT_ALONE.search(url):
                page = visitor.request("POST", url, data=fields)
                assert page.status != 500, url
                refused += [url] if "Nothing was charged or sent" in page else []

    assert {"/console/transfers", "/account/top-up"} <= set(refused)
    assert (own_installation.sql(counting), smtp.mails) == (before, [])
    assert "Traceback" not in own_installation.log
