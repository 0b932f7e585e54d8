"""What is SMSAPI's own: lists in a query, messages without an id, and a limit for each number."""

import contextlib
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.adapter import HookRequest
from tests.support.adapters import HOOK_URL, adapter, assert_storable
from tests.support.carriers import SmsapiCarrier
from tests.support.texting import Texting
from tests.support.waiting import eventually

RECEIPT = {"MsgId": "A", "status": "404", "idx": "sms1"}
INBOUND = {"sms_from": "1", "sms_to": "2", "sms_text": "hi", "sms_date": "1780000000", "MsgId": "A"}


def read(fields):
    return adapter("smsapi").read(HookRequest("GET", f"{HOOK_URL}?{urlencode(fields)}", {}, b""))


@pytest.mark.parametrize(
    ("idx", "references"), [("sms1,", ["sms_1", None]), ("sms1", [None] * 2), ("a,b,c", [None] * 2)]
)
def test_a_reference_is_taken_only_from_a_list_that_lines_up(idx, references):
    facts = read({"MsgId": "A,B", "status": "404,405", "idx": idx})

    assert [fact.key for fact in facts] == ["A:DELIVERED", "B:UNDELIVERED"]
    assert [fact.reference for fact in facts] == references


def test_statuses_that_do_not_line_up_are_unreadable():
    with pytest.raises(ValueError, match="different lengths"):
        read(RECEIPT | {"MsgId": "A,B"})


def test_two_answers_to_one_message_are_two_messages():
    changes = [{}, {}, {"sms_text": "ho"}, {"sms_date": "1780000001"}, {"sms_from": "3"}]

    assert len({read(INBOUND | change)[0].key for change in changes}) == 4


@pytest.mark.parametrize("fields", [RECEIPT, INBOUND])
@given(data=st.data())
def test_any_bytes_in_a_callback_are_read_or_are_unreadable(fields, data):
    values = st.binary() | st.sampled_from([b"\0", b"9" * 18, b"x" * 300])
    changes = data.draw(st.dictionaries(st.sampled_from(list(fields)), values))
    facts = []
    with contextlib.suppress(ValueError):
        facts = read(fields | changes)

    assert_storable(facts)
    assert facts or changes


def test_a_recipient_who_has_had_too_many_holds_up_no_other_message(shop):
    with SmsapiCarrier() as outside:
        sms = Texting(shop, outside)
        outside.behaviour = ["too_many_to_one"]
        waiting = sms.queue()
        later = "called_at IS NULL AND send_at > now() + interval '30 seconds'"
        eventually(lambda: shop.sql(f"SELECT FROM messages WHERE {{mine}} AND {later}"))

        sms.send(to="+48500900400")
        assert sms.message(waiting)["status"] == "queued"

        shop.sql("UPDATE messages SET send_at = now() WHERE {mine} AND id = %s", waiting)
        sms.reaches("sent", waiting)
        assert len(outside.sent) == 2


@pytest.mark.parametrize("fault", ["system_error", "reference_error"])
def test_after_a_fault_of_its_own_the_send_is_repeated(shop, fault):
    with SmsapiCarrier() as outside:
        sms = Texting(shop, outside)
        outside.behaviour = [fault]

        sent = sms.send()

        assert (outside.sends, outside.sent) == (2, [sent])
