"""Strangers, and one very large request, can take only so much from the gate."""

from concurrent.futures import ThreadPoolExecutor

from structlog.testing import capture_logs

from services.common import sparse_log
from tests.support import signing
from tests.support.carriers import SmsapiCarrier
from tests.support.shop import ANNA, verdict
from tests.support.watching import log_lines


def with_the_other_secret(key):
    data = {"transaction_id": key, "amount": "25.00", "currency": "PLN", "email": ANNA}
    return signing.standard(key, {"type": "payment.succeeded", "data": data}, signing.OTHER_SECRET)


def kept(shop):
    return shop.sql("SELECT count(*) FROM attempts WHERE {mine}")[0][0]


def test_junk_fills_neither_the_log_nor_the_room_for_real_notifications(shop):
    real = with_the_other_secret("evt-1")
    junk = [{"data": b"x"}, {"data": real["data"]}, real | {"data": b"x"}] * 340
    with ThreadPoolExecutor(8) as senders:
        assert set(map(verdict, senders.map(shop.hook, junk))) == {(401, "bad_signature")}
    assert kept(shop) == 1000

    assert verdict(shop.hook(real)) == (401, "bad_signature")

    assert shop.sql(
        "SELECT 1 FROM attempts WHERE {mine} AND headers ->> 'webhook-id' = 'evt-1' AND body = %s",
        real["data"],
    ) == [(1,)]
    assert len(log_lines(shop.installation, tenant=shop.slug, event="bad_signature")) <= 60


def test_forgeries_use_up_only_their_own_networks_room(shop):
    def send(key, sender):
        signed = with_the_other_secret(key)
        client = shop.installation.app.test_client()
        client.post(f"/hooks/{shop.slug}/pay", **signed, environ_base={"REMOTE_ADDR": sender})

    send("evt-1", "192.0.2.1")
    [(lots,)] = shop.sql("SELECT lots FROM refusal_counts WHERE {mine}")
    shop.sql(
        "UPDATE refusal_counts SET lots = jsonb_set(lots, ARRAY[%s, '0'], '5000') WHERE {mine}",
        *lots,
    )

    send("evt-2", "192.0.2.77"), send("evt-3", "198.51.100.1")

    found = shop.sql("SELECT headers ->> 'webhook-id' FROM attempts WHERE {mine} ORDER BY seq")
    assert found == [("evt-1",), ("evt-3",)]


def test_the_next_line_of_the_log_counts_those_that_were_left_out(monkeypatch):
    with capture_logs() as lines:
        for _ in range(25):
            sparse_log.write("warning", "a sample line")
        monkeypatch.setattr(sparse_log, "SECONDS", 0)
        sparse_log.write("warning", "a sample line")

    assert [line["left_out"] for line in lines] == [None] * 10 + [15]


def test_a_request_of_too_many_receipts_is_refused_and_stores_nothing(shop):
    def receipts(count):
        ids, codes = ",".join(map(str, range(count))), ",".join(["404"] * count)
        return {"data": f"MsgId={ids}&status={codes}".encode(), "token": "t" * 40}

    with SmsapiCarrier() as carrier:
        shop.connect("sms", "smsapi", token="sample", hook_token="t" * 40, base_url=carrier.url)
    shop.post("/connections/sms/pause")

    refused = shop.hook(receipts(90_000), "sms")

    assert (refused.status_code, "Nothing was stored" in refused.text) == (413, True)
    assert (kept(shop), shop.all("/events")) == (0, [])
    assert verdict(shop.hook(receipts(5000), "sms")) == (200, "accepted")
    assert shop.sql("SELECT count(*) FROM events WHERE {mine}") == [(5000,)]
