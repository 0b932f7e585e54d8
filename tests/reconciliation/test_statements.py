"""Reconciliation, as finance uses it. The shop's payments are all of 5 January 2026."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from models import db
from providers.facts import PaymentFact
from services.common import parsing
from services.events import event_store
from services.events.event_store import Subject
from services.reconciliation import statement_files
from services.settlement.settle import settle_subject
from tests.support.files.statements import HEADER, downloaded, lines, picked, upload
from tests.support.shop import ANNA, unique
from tests.support.visitors import staff
from tests.support.waiting import eventually


@pytest.fixture
def finance(shop):
    return staff(shop, "finance")


def paid(shop, transaction_id, amount="50.00", at=None, **data):
    data = {"amount": amount, "currency": "PLN"} | (data or {"email": ANNA})
    told = shop.notification("payment.succeeded", at=at, transaction_id=transaction_id, **data)
    shop.settled(shop.send(told))


def settle_fact(shop, fact):
    """One that the `standard` provider has no words for."""
    with shop.scope():
        event_store.store("pay", "pay", fact)
        settle_subject(Subject("pay", fact.subject))
        db.session.commit()


def test_each_line_gets_its_class_the_sums_add_up_and_nothing_is_posted(shop, finance):
    for name in ("same", "less", "absent", "twice", "euro", "declined"):
        shop.settled(shop.buy(name) if name == "same" else shop.pay(name, email=ANNA))
    shop.settled(shop.refund("same", "5.00"))
    ledger = shop.ledger()

    page = upload(
        finance,
        """Sample report for January

Transaction ID,Type,Status,Amount,Currency,Date
same,Payment,Completed,50.00,PLN,2026-01-05
same,Refund,Completed,5.00,PLN,2026-01-05
same,Fee,Completed,-1.20,PLN,2026-01-05
less,Payment,Completed,49.00,PLN,2026-01-05
unheard,Payment,Completed,20.00,PLN,2026-01-05
twice,Payment,Completed,50.00,PLN,2026-01-05
twice,Payment,Completed,50.00,PLN,2026-01-05
euro,Payment,Completed,50.00,EUR,2026-01-05
declined,Payment,Failed,50.00,PLN,2026-01-05
waiting,Payment,Pending,70.00,PLN,2026-01-05
po-1,Payout,Completed,-100.00,PLN,2026-01-05
4.12346E+17,Payment,Completed,9.00,PLN,2026-01-05
Total,,,391.80,,
""",
    )

    assert [line for line in lines(page) if line[0] != "Left out"] == [
        ("Amounts differ", "euro", "50.00", "50.00"),
        ("Amounts differ", "less", "49.00", "50.00"),
        ("Amounts differ", "twice", "100.00", "50.00"),
        ("Matched", "same", "-5.00", "-5.00"),
        ("Matched", "same", "50.00", "50.00"),
        ("Missing here", "unheard", "20.00", ""),
        ("Missing there", "absent", "", "50.00"),
        ("Missing there", "declined", "", "50.00"),
        ("Unreadable", "", "", ""),
    ]
    assert page.texts("#summary tr.sum .num") == ["8", "PLN 214.00", "PLN 295.00", "-PLN 81.00"]
    assert "The file's rows: 7 compared, 5 left out, 1 unreadable." in page
    assert "“4.12346E+17” was changed by a spreadsheet" in page.follow("Unreadable")
    assert "It is listed in 2 rows." in page.follow("Amounts differ")
    assert "lists it as failed" in page.follow("Missing there")
    assert shop.ledger() == ledger


# Each has a payment of 50.00, of which 10.00 went back. The headers are as the providers give them.
EXPORTS = {
    "stripe payments": """id,Created date (UTC),Amount,Amount Refunded,Currency,Fee,Status,PaymentIntent ID
ch_0,2026-01-05 09:58:00,50.00,0.00,pln,0.00,Failed,4711
ch_1,2026-01-05 10:00:00,50.00,10.00,pln,1.75,Paid,4711""",  # noqa: E501
    "stripe, by metadata": """id,Created (UTC),Amount,Amount Refunded,Currency,order_id (metadata)
ch_1,2026-01-05 10:00,"50,00","10,00",pln,{order}""",
    "stripe balance": """balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,payment_intent_id
txn_1,2026-01-05 10:00:00,pln,50,1.75,48.25,charge,ch_1,4711
txn_2,2026-01-05 11:00:00,pln,-10,0,-10,refund,re_1,4711
txn_3,2026-01-05 12:00:00,pln,-40,60,-100,dispute,du_1,4711
txn_4,2026-01-05 13:00:00,pln,40,0,40,dispute_reversal,du_1,4711
txn_5,2026-01-05 14:00:00,pln,-38.25,0,-38.25,payout,po_1,""",  # noqa: E501
    "paytr": """İşlem Tarihi;Sipariş No;İşlem Tipi;İşlem Tutarı;Kesinti Tutarı;Net Tutar;Taksit
05.01.2026;4711;S;50,00;1,00;49,00;0
05.01.2026;4711;I;10,00;0,00;10,00;0""",
    "iyzico": """transactionDate,transactionStatus,paymentTxId,paymentId,price,paidPrice,installment
2026-01-05 13:00:00,PAYMENT,1,4711,50.00000000,53.50000000,3
2026-01-05 14:00:00,REFUND,1,4711,10.00000000,10.70000000,3""",
    "przelewy24, in grosze": """orderId;sessionId;amount;currency;dateOfTransaction
4711;{order}-1;5000;PLN;202601051100
4711;{order}-1;-1000;PLN;202601051200""",
    "payu": """Data;ID transakcji;Kwota;Waluta;Typ operacji;Prowizja;Saldo;ID zamówienia
2026-01-05;900100;50,00;PLN;wpłata;1,00;49,00;{order}-1
2026-01-05;900100;-10,00;PLN;zwrot;0,00;39,00;{order}-1
2026-01-05;;-39,00;PLN;wypłata;0,00;0,00;""",
}


def test_the_providers_exports_are_read_by_the_names_of_their_columns(shop, finance):
    order = shop.place()
    paid(shop, "4711", order=order)
    shop.settled(shop.refund("4711", "10.00"))

    for name, export in EXPORTS.items():
        page = upload(finance, export.format(order=order))
        found = [line for line in lines(page, "Order or top-up") if line[0] != "Left out"]
        assert found == [
            ("Matched", "4711", "-10.00", "-10.00", order),
            ("Matched", "4711", "50.00", "50.00", order),
        ], name
        assert "are not known" not in page, name
    assert len(finance.get("/console/statements").texts("tbody tr")) == len(EXPORTS)


def test_stripes_ids_of_charges_refunds_and_disputes_find_their_payment(make_shop, stripe_api):
    shop = make_shop()
    stripe_api.attach(shop)
    stripe_api.pay(bill := stripe_api.order(shop))
    stripe_api.refund_in_dashboard(bill, "10")
    dispute = stripe_api.dispute(bill, amount="15")["id"]
    shop.drain()
    intent, day = bill["intent"], f"{datetime.now(UTC):%Y-%m-%d}"

    page = upload(
        staff(shop, "finance"),
        f"""id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)
txn_1,charge,ch_{intent[3:]},50.00,1.75,48.25,pln,{day}
txn_2,refund,re_{stripe_api.refunds(bill)[0].id},-10.00,0.00,-10.00,pln,{day}
txn_3,adjustment,{dispute},-15.00,60.00,-75.00,pln,{day}
txn_4,charge,ch_other,7.00,1.10,5.90,pln,{day}""",
        connection="stripe",
    )

    assert lines(page) == [
        ("Matched", intent, "-25.00", "-25.00"),
        ("Matched", intent, "50.00", "50.00"),
        ("Missing here", "ch_other", "7.00", ""),
    ]


def test_an_order_in_review_is_not_owed_its_codes(shop, finance):
    shop.set_limits(first_purchase="30")
    paid(shop, "held", order=shop.place())

    page = upload(finance, HEADER + "held,50,2026-01-05")

    why = "Its order waits in review, so the codes are held back."
    assert lines(page, "Warning", "Remark") == [("Matched", "held", "50.00", "50.00", "", why)]


@pytest.mark.parametrize(
    ("currency", "encoding", "header", "paid_and_back"),
    [
        ("TRY", "cp1254", "İşlem Tarihi;Sipariş No;İşlem Tipi;İşlem Tutarı", ("Satış", "İade")),
        ("PLN", "cp1250", "Data płatności;ID zamówienia;Typ;Wartość", ("wpłata", "zwrot")),
    ],
)
def test_a_file_that_excel_saved_in_turkey_or_poland(
    make_shop, currency, encoding, header, paid_and_back
):
    shop = make_shop(currency=currency)
    data = {"transaction_id": "4711", "currency": currency}
    shop.settled(
        shop.send(shop.notification("payment.succeeded", amount="1250.50", email=ANNA, **data))
    )
    shop.settled(
        shop.send(shop.notification("payment.refunded", amount="10", refund_id="r", **data))
    )
    amounts = ("1.250,50 TL", "10 TL") if currency == "TRY" else ("1\xa0250,50 zł", "-10,00 zł")
    rows = [
        f"5.01.2026 13:00;4711;{kind};{sum}"
        for kind, sum in zip(paid_and_back, amounts, strict=True)
    ]

    page = upload(staff(shop, "finance"), "\r\n".join([header, *rows, ";;;"]).encode(encoding))

    found = sorted((row["Result"], row["Provider's statement"]) for row in downloaded(page))
    assert found == [("Matched", "-10.00"), ("Matched", "1250.50")]


def test_a_workbook_keeps_ids_as_text_and_names_one_that_it_has_rounded(shop, finance):
    paid(shop, "4711")
    book, file = openpyxl.Workbook(), io.BytesIO()
    when = datetime.fromisoformat("2026-01-05T10:00")
    for row in (["Raport"], ["Numer transakcji", "Kwota", "Data"], [4711, 50, when]):
        book.active.append(row)
    book.active.append([12345678901234567890, 7.5, when])
    book.save(file)

    page = upload(finance, file.getvalue(), "sample.xlsx")

    assert lines(page) == [("Matched", "4711", "50.00", "50.00"), ("Unreadable", "", "", "")]
    assert "was changed by a spreadsheet" in page


def test_codes_that_disagree_with_the_money_stand_out_until_they_are_repaired(make_shop):
    shop = make_shop(stock=3)
    for name in ("fine", "charged-back", "unseen", "waits"):
        shop.settled(shop.buy(name))
    page = upload(
        staff(shop, "finance"),
        HEADER + "fine,50,2026-01-05\ncharged-back,50,2026-01-05\nwaits,50,2026-01-05\n"
        "charged-back,-50,2026-01-05\n",
    )

    warned = lines(page, "Codes delivered", "Codes ordered", "Warning")
    assert [line[1:2] + line[4:] for line in warned if line[-1]] == [
        ("waits", "0", "1", "Paid, but codes are missing"),
        ("charged-back", "1", "1", "Codes are out, and money went back"),
        ("unseen", "1", "1", "Codes are out, and the provider shows no money"),
    ]
    codes = page.follow("Codes (3)")
    assert codes.follow("Codes: 0 of 1").path.startswith("/console/orders/ord_")
    assert codes.follow("waits").path.startswith("/console/payments/pay_")

    shop.add_codes("LATE-1")
    eventually(lambda: all(order["status"] == "delivered" for order in shop.all("/orders")))
    assert "Codes (2)" in page.submit("Check again")


def test_a_payment_that_never_came_is_missing_here_until_it_does(shop, finance):
    order = shop.place()
    page = upload(finance, f"Transaction ID,Order ID,Amount,Date\nlost,{order},50,2026-01-05")
    assert lines(page, "Warning") == [
        ("Missing here", "lost", "50.00", "", "Paid, but codes are missing")
    ]

    paid(shop, "lost", order=order, at="2026-01-09T10:00:00Z")

    assert "The statement, the ledger and the codes agree." in page.submit("Check again")
    assert "All matched" in finance.get("/console/statements")


def test_an_orders_payments_are_told_apart(shop, finance):
    order = shop.place()
    paid(shop, "first", "20.00", order=order)
    paid(shop, "second", "30.00", order=order)

    by_order = upload(
        finance, f"Order ID,Amount,Date\n{order},30,2026-01-05\n{order},20,2026-01-05"
    )
    assert lines(by_order) == [
        ("Matched", "first", "20.00", "20.00"),
        ("Matched", "second", "30.00", "30.00"),
    ]
    rows = f"first,{order},20,2026-01-05\nthird,{order},30,2026-01-05"
    assert lines(upload(finance, f"Transaction ID,Order ID,Amount,Date\n{rows}")) == [
        ("Matched", "first", "20.00", "20.00"),
        ("Missing here", "third", "30.00", ""),
        ("Missing there", "second", "", "30.00"),
    ]


def test_refunds_are_those_of_the_period_net_of_reversals(shop, finance):
    def tell(type, transaction_id, at, **data):
        fact = PaymentFact(key=unique(), type=type, transaction_id=transaction_id, **data)
        settle_fact(shop, fact.model_copy(update={"happened_at": datetime.fromisoformat(at)}))

    ten = {"amount": Decimal(10), "currency": "PLN"}
    for name in ("monthly", "bounced", "unlisted", "repeated", "late"):
        paid(shop, name)
        when = (
            "2026-03-04" if name == "late" else "2026-01-20" if name == "repeated" else "2026-02-10"
        )
        tell("payment.refunded", name, f"{when}T10:00Z", refund_id=f"{name}-1", **ten)
    tell("payment.refunded", "monthly", "2026-03-10T10:00Z", refund_id="monthly-2", **ten)
    tell("payment.refund_failed", "bounced", "2026-02-11T10:00Z", refund_id="bounced-1", **ten)

    rows = "monthly,-10,2026-02-01\nrepeated,-10,2026-02-10\nlate,-10,2026-02-28"
    assert lines(upload(finance, HEADER + rows)) == [
        ("Matched", "late", "-10.00", "-10.00"),
        ("Matched", "monthly", "-10.00", "-10.00"),
        ("Missing here", "repeated", "-10.00", ""),
        ("Missing there", "unlisted", "", "-10.00"),
    ]


def test_a_running_total_is_compared_with_all_that_went_back(shop, finance):
    for name in ("ours", "theirs", "more", "lost", "won"):
        paid(shop, name)
    for name, amount in (("ours", "5.00"), ("more", "5.00"), ("lost", "50.00")):
        shop.settled(shop.refund(name, amount))

    page = upload(
        finance,
        """id,Date,Amount,Amount Refunded,Disputed Amount,Dispute Status
ours,2026-01-05,50,0,,
theirs,2026-01-05,50,5,,
more,2026-01-05,50,8,,
lost,2026-01-05,50,0,50,lost
won,2026-01-05,50,0,50,won""",
    )

    assert [line for line in lines(page) if line[2] != "50.00"] == [
        ("Amounts differ", "more", "-8.00", "-5.00"),
        ("Matched", "lost", "-50.00", "-50.00"),
        ("Missing here", "theirs", "-5.00", ""),
        ("Missing there", "ours", "0.00", "-5.00"),
    ]


def test_an_instalment_surcharge_is_no_difference(shop, finance):
    paid(shop, "in-three"), paid(shop, "at-once")
    order = shop.place()
    told = {"amount": Decimal(54), "currency": "PLN", "may_include_surcharge": True}
    fact = PaymentFact(
        key="k", type="payment.succeeded", transaction_id="told", order=order, **told
    )
    settle_fact(shop, fact)

    rows = "in-three;53,50;3;05.01.2026\nat-once;53,50;1;05.01.2026\ntold;54,00;;05.01.2026"
    page = upload(finance, f"Sipariş No;Ödeme Tutarı;Taksit;Tarih\n{rows}")

    assert lines(page) == [
        ("Amounts differ", "at-once", "53.50", "50.00"),
        ("Matched", "in-three", "53.50", "50.00"),
        ("Matched", "told", "54.00", "50.00"),
    ]
    assert "surcharge of PLN 3.50" in page.follow("Matched")


def test_the_period_has_its_edges_at_the_midnights_that_the_export_was_cut_at(shop, finance):
    shop.sql("UPDATE shops SET time_zone = 'Europe/Warsaw' WHERE {mine}")
    times = {
        "day-before": "04T22:50",
        "first": "04T23:10",
        "absent": "05T12:00",
        "last": "05T20:00",
        "at-the-edge": "05T22:50",
        "day-after": "05T23:10",
    }
    for name, at in times.items():
        paid(shop, name, at=f"2026-01-{at}:00Z")

    rows = "first,50,2026-01-04 23:10:00\nlast,50,2026-01-05 20:00:00"
    page = upload(finance, f"id,Amount,Created (UTC)\n{rows}")

    assert "5 Jan 2026 – 5 Jan 2026 (Europe/Warsaw)" in page
    missing = [
        (line[1], "edge" in line[4]) for line in lines(page, "Remark") if line[0] != "Matched"
    ]
    assert missing == [("absent", False), ("at-the-edge", True)]
    assert "Missing there (3)" in page.submit("Compare", last_day="2026-01-06")


def test_unknown_columns_and_the_period_are_asked_for_and_the_columns_remembered(shop, finance):
    paid(shop, "a"), paid(shop, "b")

    asking = upload(finance, "Beleg;Notiz;Betrag\na;x;50,00")
    assert "Pick the column of the amount" in asking
    assert "No column was found for “Amount before fees”" in picked(asking, transaction=0)
    undated = picked(asking, transaction=0, amount=2)
    assert undated.fault("first_day") == "The file gives no dates, so fill this in."
    mistyped = undated.submit("Compare", first_day="2026-01-06", last_day="2026-01-05")
    assert mistyped.fault("last_day")
    page = mistyped.submit("Compare", first_day="2026-01-01", last_day="2026-01-31")
    assert lines(page) == [("Matched", "a", "50.00", "50.00"), ("Missing there", "b", "", "50.00")]

    later = upload(finance, "Betrag;Beleg;Status\n50,00;b;Paid\n7,00;c;Failed")
    assert "Say which days it covers." in later
    page = later.submit("Compare", first_day="2026-02-01", last_day="2026-02-28")
    assert lines(page) == [("Left out", "c", "7.00", ""), ("Matched", "b", "50.00", "50.00")]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("05.01.2026 10:30", "2026-01-05T10:30+03:00"),
        ("2026-01-05T10:30:15.250Z", "2026-01-05T10:30:15Z"),
        ("2026-01-05 10:30:00 -0500", "2026-01-05T15:30Z"),
        ("Jan 5, 2026, 12:30 AM", "2026-01-05T00:30+03:00"),
        ("1/25/2026 1:30:00 PM", "2026-01-25T13:30+03:00"),
        ("202601051030", "2026-01-05T10:30+03:00"),
        ("1767609000", "2026-01-05T10:30Z"),
        ("46027,4375", "2026-01-05T10:30+03:00"),
    ],
)
def test_a_time_is_read_in_the_files_zone_unless_it_states_its_own(text, moment):
    assert parsing.parse_datetime(text, ZoneInfo("Europe/Istanbul")) == datetime.fromisoformat(
        moment
    )


def test_a_long_result_is_paged_and_its_download_keeps_text_as_text(shop, finance):
    rows = "".join(f"tx-{number},1,2026-01-05\n" for number in range(60))
    page = upload(
        finance, f"{HEADER}=1+1,1,2026-01-05\n<b>x</b>,1,2026-01-05\n007,1,2026-01-05\n{rows}"
    )

    assert page.texts("tr.line .strong")[:2] == ["=1+1", "<b>x</b>"]
    assert len(page.follow("Next").texts("tr.line")) == 13
    assert [row["ID"] for row in downloaded(page)][:3] == ["'=1+1", "<b>x</b>", '="007"']
    assert "No row names a payment" in page


def test_the_same_file_sent_at_once_is_one_statement_which_can_be_deleted(shop, finance):
    with ThreadPoolExecutor(3) as pool:
        pages = list(pool.map(lambda _: upload(finance, HEADER + "a,1,2026-01-05"), range(3)))

    assert len({page.path for page in pages}) == 1
    assert lines(pages[0]) == [("Missing here", "a", "1.00", "")]
    assert "No statement has been uploaded yet" in pages[0].submit("Delete")


def test_a_file_that_cannot_be_used_is_refused_and_not_kept(shop, finance):
    for content, why in (
        ("", "not empty"),
        (HEADER, "no rows below it"),
        ("%PDF-1.7", "PDF"),
        (HEADER + "a,1,2026-01-05\n" * 300 + '"open', "Row 302: a quote is left open"),
        (HEADER + "a,1,\n" * (statement_files.MAX_ROWS + 100), "more than 250,000 rows"),
    ):
        page = upload(finance, content)
        assert why in page.fault("file")
        assert "No statement has been uploaded yet" in page
