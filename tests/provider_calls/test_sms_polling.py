"""Inbound messages that come late, or in great numbers."""

from datetime import UTC, datetime, timedelta

import pytest

from providers import carrier_api
from services.provider_calls import sms_polling
from services.sms import senders
from tests.support import signing
from tests.support.carriers import CARRIERS
from tests.support.shop import BEN, OUR_NUMBER, THEIR_NUMBER, unique
from tests.support.texting import Texting
from tests.support.visitors import staff
from tests.support.waiting import eventually


@pytest.mark.parametrize(("name", "most"), [("twilio", 40), ("telnyx", 100), ("netgsm", 1000)])
def test_a_backlog_too_long_for_one_list_is_fetched_in_parts(shop, monkeypatch, name, most):
    monkeypatch.setattr(carrier_api, "MAX_LISTED", most)  # Only here, and not in the workers.
    with CARRIERS[name]() as carrier:
        sms = Texting(shop, carrier)
        never_listed = "SELECT FROM numbers WHERE {mine} AND listed_until = since"
        eventually(lambda: not shop.sql(never_listed))
        sms.hold_back()
        carrier.LARGEST_PAGE, texts = 2, [f"number {place}" for place in range(14)]
        for place, text in enumerate(texts):
            carrier.inbound(carrier.THEIRS, carrier.OURS, text)
            carrier.received[-1].at -= timedelta(minutes=len(texts) - place)
        an_hour_ago = "now() - interval '1 hour'"
        shop.sql(
            f"UPDATE numbers SET since = {an_hour_ago}, listed_until = {an_hour_ago},"
            " list_at = now() WHERE {mine}"
        )

        with shop.scope():
            while sms_polling._list_received("sms", senders.carrier("sms")):
                pass

        shop.drain()
        assert sorted(message["text"] for message in shop.all("/messages")) == sorted(texts)


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_a_message_from_before_a_number_changed_hands_is_the_earlier_owners(sms, is_removed_first):
    shop, owner = sms.shop, staff(sms.shop)
    shop.post("/rates", direction="in", prefix="+1", price="1")
    ben, written_at = shop.post("/customers", email=BEN)["id"], datetime.now(UTC)
    shop.top_up("5", BEN)
    if is_removed_first:
        owner.post(f"/console/sms/numbers/{OUR_NUMBER}/remove")
        shop.post("/numbers", number=OUR_NUMBER, connection="sms", customer=ben)
    else:
        owner.post(f"/console/sms/numbers/{OUR_NUMBER}", customer=BEN)

    for text, at in (("STOP", written_at - timedelta(seconds=2)), ("Hi Ben", datetime.now(UTC))):
        data = {"message_id": unique(), "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": text}
        told = {"type": "sms.received", "timestamp": at.isoformat(), "data": data}
        sms.tell(signing.standard(unique(), told))

    whose = {message["text"]: message["customer"] for message in shop.all("/messages")}
    assert whose == {"STOP": sms.customer, "Hi Ben": ben}
    assert (shop.wallet(), shop.wallet(BEN)) == ((9, 0), (4, 0))
    assert sms.attempt(customer=ben).status_code == 201
