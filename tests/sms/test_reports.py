"""What staff read of SMS: the messages, the opt-outs, and what was earned."""

import pytest

from models import db
from services.sms import sms_queue
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER
from tests.support.texting import SUPPORT_LINE
from tests.support.visitors import staff

REPORTS, MESSAGES = "/console/sms/reports", "/console/sms/messages"
POLISH = "+48600100200"


@pytest.fixture
def finance(shop):
    return staff(shop, "finance")


def deliver(sms, status="delivered", **changes):
    sms.report(sms.send(**changes), status)


def table(page, title):
    [section] = [
        section for section in page.html.select("section") if section.h2.get_text() == title
    ]
    return [
        [" ".join(cell.get_text(" ").split()) for cell in row.select("td")[1:]]
        for row in section.select("tbody tr")
    ]


def test_revenue_is_what_was_billed_and_the_cost_is_that_of_its_time(sms, finance):
    sms.shop.post("/rates", direction="out", prefix="+1", price="1", cost="0.4")
    sms.shop.post("/rates", direction="in", prefix="+", price="0.01", cost="0.0025")
    deliver(sms, text="a" * 161), deliver(sms, "undelivered"), deliver(sms, "failed")
    sms.send(), sms.receive("Thanks")
    sms.shop.post("/rates", direction="out", prefix="+1", price="2", cost="1.9")

    page = finance.get(REPORTS)

    assert page.texts(".figure") == ["4", "PLN 3.01", "PLN 1.2025", "PLN 1.8075"]
    assert table(page, "By corridor") == [
        ["2", "3", "PLN 3.00", "PLN 1.20", "PLN 1.80"],
        ["1", "1", "PLN 0.01", "PLN 0.0025", "PLN 0.0075"],
    ]
    assert table(page, "By customer") == [["3", "4", "PLN 3.01", "PLN 1.2025", "PLN 1.8075"]]
    dashboard = finance.get("/console/")
    assert dashboard.texts(".figure")[:2] == ["PLN 3.01", "PLN 1.81"]
    assert "PLN 3.01 of it is SMS" in dashboard


def test_an_unknown_cost_is_never_taken_for_zero(sms, finance):
    deliver(sms)
    assert finance.get(REPORTS).texts(".figure") == ["1", "PLN 1.00", "Unknown", "Unknown"]

    sms.shop.post("/rates", direction="out", prefix="+48", price="0.5", cost="0.2")
    deliver(sms, to=POLISH)

    page = finance.get(REPORTS)
    assert page.texts(".figure") == ["2", "PLN 1.50", "PLN 0.20", "PLN 0.30"]
    assert "1 message has no known cost" in page
    assert table(page, "By customer")[0][3] == "PLN 0.20 and 1 unknown"
    assert "1 SMS has no known cost" in finance.get("/console/")


def test_the_shops_own_sms_are_counted_apart(sms, finance):
    shop = sms.shop
    shop.post("/rates", direction="out", prefix="+1", price="1", cost="0.4")
    event = sms.receive("Hello?", to=SUPPORT_LINE)
    for origin, text in (("agent", "a" * 161), ("agent", "Bye"), ("auto_reply", "Closed")):
        with shop.scope():
            own = sms_queue.accept_own(event["id"], SUPPORT_LINE, THEIR_NUMBER, text, origin)
            db.session.commit()
        sms.reaches("sent", own)
        sms.report(sms.sent(own), "delivered")

    page = finance.get(REPORTS)

    assert "No SMS were sold" in page
    assert table(page, "The shop's own SMS") == [
        ["2", "3", "PLN 1.20"],
        ["1", "1", "PLN 0.40"],
        ["1", "1", "Unknown"],
    ]


def test_a_report_is_of_whole_days_in_the_shops_time_zone(sms, finance):
    def report(first, last):
        return finance.get(REPORTS, params={"first": first, "last": last})

    deliver(sms)
    sms.shop.sql("UPDATE shops SET time_zone = 'Europe/Istanbul' WHERE {mine}")
    sms.shop.sql("UPDATE messages SET billed_at = '2026-01-05 21:30Z' WHERE {mine}")

    assert report("2026-01-06", "2026-01-06").texts(".figure")[1] == "PLN 1.00"
    assert "No SMS were sold" in report("2026-01-01", "2026-01-05")
    assert report("2026-01-06", "2026-01-05").fault("last") == "This is before the first day."
    assert "is not a date" in report("soon", "2026-01-05").fault("first")


def test_messages_are_found_by_number_customer_direction_and_status(sms, finance):
    def found(**wanted):
        return finance.get(MESSAGES, params=wanted).texts("tbody td:first-child > a + .hint")

    sms.shop.post("/rates", direction="out", prefix="+48", price="0.5")
    deliver(sms, text="one"), deliver(sms, "failed", to=POLISH, text="two")
    sms.receive("<i>three</i>", "BANK", SUPPORT_LINE)

    assert found() == ["<i>three</i>", "two", "one"]
    assert found(number="600 100 200") == found(status="failed") == ["two"]
    assert found(number="BANK") == found(direction="in") == ["<i>three</i>"]
    assert found(customer="ANNA@") == found(number=OUR_NUMBER) == ["two", "one"]
    assert found(customer="anna", direction="in") == []


def test_opt_outs_are_listed_by_sender_until_they_start_again(sms):
    def listed(**wanted):
        page = agent.get("/console/sms/opt-outs", params=wanted)
        return page.texts("tbody td:not(.wide)")

    agent = staff(sms.shop, "agent")
    sms.receive("STOP"), sms.receive("koniec", POLISH, SUPPORT_LINE)

    assert listed() == [f"{POLISH} Sent STOP", "The shop", f"{THEIR_NUMBER} Sent STOP", ANNA]
    assert listed(q="600-100-200") == [f"{POLISH} Sent STOP", "The shop"]
    sms.receive("START")
    assert listed() == [f"{POLISH} Sent STOP", "The shop"]
