import io
from contextlib import contextmanager
from decimal import Decimal

import openpyxl
import pytest
import redis

from cli.running.parts import WORKER_QUEUES
from services.stock import import_steps, imports
from services.tables import table_reader
from tests.support.files.stock_imports import figures, finished, many_codes, paste, upload
from tests.support.shop import Shop
from tests.support.visitors import staff
from tests.support.waiting import at_once, eventually

AGAIN = "Read the file again"
SUPPLIER = """Sample stock, March

Kod;Numer seryjny;Koszt;Ważny do
000123;S1;45,50;31.12.2099
12E45;S2;;
AB CD;S3;0;
000123;S4;;
SOLD-1;S5;;
OLD-1;S6;;1.1.2020
Razem;6
"""


@pytest.fixture
def shop(make_shop):
    return make_shop(stock=0)


@pytest.fixture
def owner(shop):
    return staff(shop)


def workbook(**sheets_rows):
    book = openpyxl.Workbook()
    for name, rows in sheets_rows.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def waiting(shop):
    return shop.sql("SELECT count(*) FROM imports WHERE {mine} AND sealed_file IS NOT NULL")[0][0]


@contextmanager
def stock_is_being_changed(shop):
    with shop.installation.connect() as database:
        database.execute("SELECT pg_advisory_xact_lock(hashtext('stock'), %s::int)", [shop.id])
        yield


def test_a_paste_is_previewed_and_then_added_as_previewed(shop, owner):
    shop.add_codes("SOLD-1")
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-waiting"))
    assert "Paid orders wait for 1 code" in owner.get("/console/stock")

    preview = paste(owner, SUPPLIER, cost="40,25")

    assert figures(preview) == ["3", "2", "1"]
    assert preview.texts("#table-column-2 [selected]") == ["Cost"]
    assert preview.texts(".first-codes code")[:3] == ["000123", "12E45", "AB CD"]
    assert preview.texts(".items li") == ["Row 1 Sample stock, March", "Row 10 Razem 6"]
    assert shop.sql("SELECT count(*) FROM codes WHERE {mine}") == [(1,)]

    result = preview.submit("Add 3 codes")

    assert (figures(result), waiting(shop)) == (["3", "2", "1"], 0)
    assert eventually(lambda: shop.all("/orders")[1]["codes"]) == ["000123"]
    costs = shop.sql("SELECT serial, cost FROM codes WHERE {mine} AND serial > '' ORDER BY id")
    assert costs == [("S1", Decimal("45.5")), ("S2", Decimal("40.25")), ("S3", 0)]


def test_the_cost_can_still_be_given_with_the_confirmation(shop, owner):
    refused = paste(owner, "A1").submit("Add 1 code", cost="1,250")
    assert "could be 1.250 or 1250" in refused.fault("cost")
    assert shop.in_stock() == 0

    refused.submit("Add 1 code", cost="1,25")

    assert shop.sql("SELECT cost FROM codes WHERE {mine}") == [(Decimal("1.25"),)]


def test_a_cost_above_the_price_is_pointed_out(owner):
    assert "Is this the right product?" in paste(owner, "Code;Cost\nA1;50,01")
    assert "Is this the right product?" not in paste(owner, "Code;Cost\nA1;50")


def test_a_link_chooses_the_product(shop, owner):
    shop.post("/products", sku="other", name="Other", price="1")

    assert "Choose the product" in paste(owner, "A1").fault("sku")
    form = owner.get("/console/stock/import?sku=other")
    form.submit("Show the preview", codes="A1").submit("Add 1 code")

    assert (shop.in_stock("other"), shop.in_stock()) == (1, 0)


def test_a_refused_paste_comes_back_as_typed_and_names_its_row(shop, owner):
    text = "\n\nGOOD-1\n1.23457E+18\n"

    page = paste(owner, text, cost="12,50")

    assert (page.status, waiting(shop)) == (422, 0)
    assert "Row 4: a spreadsheet has spoiled the code" in page.fault("codes")
    fields = page.filled("Show the preview")[1]
    assert (fields["codes"], fields["cost"]) == (text, "12,50")


def test_a_long_refused_paste_can_be_edited(shop, owner):
    text = many_codes(3000) + "\n1.23457E+18"

    refused = finished(paste(owner, text))
    assert "Row 3001: a spreadsheet has spoiled" in refused
    form = refused.follow("Edit the text")
    assert form.typed("codes") == text
    preview = form.submit("Show the preview", codes="A1\nA2")

    assert (figures(preview)[0], waiting(shop)) == ("2", 1)


def test_the_sheet_and_the_column_are_chosen_without_uploading_again(shop, owner):
    data = workbook(May=[["M-1"], ["M-2"]], June=[["AAA-1", "BBB-1"], ["AAA-2", "BBB-2"]])

    page = finished(upload(owner, data, "supplier.xlsx"))
    assert "Several sheets could be the one" in page
    page = finished(page.submit(AGAIN, **{"table-sheet": "June"}))
    assert "No header says which column holds the codes" in page
    assert "--" not in page
    assert page.texts("#table-column-1-hint") == ["BBB-1 · BBB-2"]
    page = finished(page.submit(AGAIN, **{"table-column-1": "code"}))
    assert page.texts(".first-codes code") == ["BBB-1", "BBB-2"]
    page = finished(page.submit(AGAIN, **{"table-sheet": "May"}))

    assert page.texts(".first-codes code") == ["M-1", "M-2"]
    assert "2 codes were added" in page.submit("Add 2 codes")
    assert "supplier.xlsx" in owner.get("/console/stock")


def test_choosing_the_sheet_does_not_answer_for_its_columns(owner):
    rows = [["Kart No", "PIN"], ["6034123456789012", "4821"]]
    page = finished(upload(owner, workbook(May=rows, June=rows), "supplier.xlsx"))

    assert "could hold the code" in finished(page.submit(AGAIN, **{"table-sheet": "May"}))


def test_whole_lines_can_be_the_codes(owner):
    page = paste(owner, "ann1,pass-1\nben2,pass-2").submit(AGAIN, **{"table-separator": "lines"})

    assert page.texts(".first-codes code") == ["ann1,pass-1", "ben2,pass-2"]


def test_a_confirmation_of_an_older_preview_adds_nothing(shop, owner):
    seen = paste(owner, "Code;Token\nAAA-1;BBB-1\nAAA-2;BBB-2")
    seen.submit(AGAIN, **{"table-column-0": "", "table-column-1": "code"})

    assert "The preview has changed" in seen.submit("Add 2 codes")
    assert shop.in_stock() == 0


@pytest.mark.parametrize("count", [3, 3000])
def test_double_clicks_make_one_import_and_one_batch(shop, owner, count):
    def clicked_twice(page, button, **fields):
        pages = at_once([lambda: page.submit(button, **fields)] * 4)
        assert len({(page.status, page.path) for page in pages}) == 1
        return finished(pages[0])

    preview = clicked_twice(
        owner.get("/console/stock/import"), "Show the preview", codes=many_codes(count)
    )
    result = clicked_twice(preview, "Add ")

    assert figures(result) == [f"{count:,}", "0", "0"]
    assert shop.sql("SELECT added FROM batches WHERE {mine}") == [(count,)]
    assert shop.sql("SELECT count(*) FROM activity WHERE {mine} AND action ~ 'import'") == [(1,)]


@pytest.mark.real_processes
def test_waiting_codes_are_sealed_and_nowhere_else(shop, owner, installation):
    page = finished(upload(owner, many_codes(3000).encode()))

    [(row,)] = shop.sql("SELECT CAST(imports AS text) FROM imports WHERE {mine}")
    with redis.Redis.from_url(installation.running.redis_url) as client:
        jobs = repr([client.dump(key) for key in client.scan_iter()])
    assert figures(page)[0] == "3,000"
    for place in (row, jobs, installation.log, repr(owner.cookies)):
        assert "SAMPLE-0" not in place
        assert b"SAMPLE-0".hex() not in place


def test_an_import_is_deleted_when_discarded_or_abandoned(shop, owner):
    discarded, abandoned, fresh = (paste(owner, code) for code in ("A1", "B1", "C1"))

    assert "Nothing was added" in discarded.submit("Discard")
    assert waiting(shop) == 2
    shop.sql(
        "UPDATE imports SET changed_at = now() - interval '61 minutes' WHERE id = %s",
        abandoned.path.rpartition("/")[2],
    )
    eventually(lambda: waiting(shop) == 1)

    assert abandoned.submit("Add 1 code").status == 404
    assert "1 code was added" in fresh.submit("Add 1 code")


def test_unfinished_imports_cannot_fill_the_disk(shop, owner):
    for number in range(imports.MAX_UNFINISHED):
        paste(owner, f"A{number}")

    page = paste(owner, "B1")

    assert (page.status, page.typed("codes")) == (429, "B1")
    assert len(page.texts("a[href*='/imports/']")) == imports.MAX_UNFINISHED


def test_what_is_past_the_limits_is_refused_and_never_stored(shop, owner):
    assert "more than 1,000,000 rows" in upload(owner, b"A1\n" * 1_000_100).fault("file")
    assert "larger than 50 MB" in upload(owner, b"x" * (table_reader.MAX_BYTES + 1)).fault("file")
    assert waiting(shop) == 0


def test_odd_input_is_refused_with_its_cause(shop, owner):
    assert "Paste some codes" in paste(owner, " \n").fault("codes")
    assert "not both" in upload(owner, b"A1", codes="B1").fault("file")
    assert "is not an amount" in paste(owner, "A1", cost="cheap").fault("cost")
    assert "Choose the product" in paste(owner, "A1", sku="\0").fault("sku")
    assert "Row 1" in paste(owner, "A\0B").fault("codes")
    assert "not empty" in upload(owner, b"", "<b>\0.txt")
    assert "not text or XLSX" in upload(owner, b"\x89PNG\r\n\x1a\n\0\0\0")
    assert "damaged" in finished(upload(owner, b"PK\x03\x04"))
    assert "No column was found" in paste(owner, "A1").submit(AGAIN, **{"table-column-0": "9" * 30})


def test_the_shops_language_tells_the_code_page(shop, owner):
    shop.sql("UPDATE shops SET language = 'tr' WHERE {mine}")

    page = upload(owner, "Kod\nĞŞİ-1".encode("cp1254"))

    assert page.texts(".first-codes code") == ["ĞŞİ-1"]


def test_a_small_import_waits_its_turn_behind_a_large_one(shop, owner):
    preview = paste(owner, "A1")

    with stock_is_being_changed(shop):
        page = preview.submit("Add 1 code")
        assert "Adding the codes" in page
        assert "already confirmed" in preview.submit("Discard")

    assert "1 code was added" in finished(page)
    assert owner.get(page.url, headers={"HX-Request": "true"}).headers["HX-Refresh"] == "true"


def test_an_import_that_keeps_failing_adds_nothing_and_can_be_tried_again(shop, owner):
    preview = finished(paste(owner, many_codes(6000)))

    with shop.sabotaged("codes", when="NEW.id % 5500 = 0"):
        page = finished(preview.submit("Add 6,000 codes"))

    assert "could not be finished" in page
    assert shop.sql("SELECT count(*) FROM batches WHERE {mine}") == [(0,)]
    page = finished(page.submit(AGAIN))
    assert "6,000 codes were added" in finished(page.submit("Add 6,000 codes"))


def test_an_import_whose_worker_died_on_every_try_is_not_tried_again(shop, owner):
    page = paste(owner, "A1")

    shop.sql(
        "UPDATE imports SET status = 'adding', tries = %s WHERE {mine}", import_steps.MAX_TRIES
    )

    assert "could not be finished" in finished(page)
    assert shop.in_stock() == 0


def test_a_large_import_holds_up_no_sale_and_survives_its_worker(own_installation):
    own_installation.up()
    shop = Shop(own_installation, stock=1)
    owner = staff(shop)
    rows = ["Code;Serial", *many_codes(5000).split(), "SAMPLE-99999999;stuck"]
    preview = finished(upload(owner, "\n".join(rows).encode()))
    hold = "PERFORM set_config('lock_timeout', '0', true); PERFORM pg_advisory_xact_lock(7)"

    with shop.sabotaged("codes", hold, "NEW.serial = 'stuck'"), own_installation.connect() as gate:
        gate.execute("SELECT pg_advisory_xact_lock(7)")
        page = preview.submit("Add 5,001 codes")
        eventually(lambda: "5,000 of 5,001" in owner.get(page.url))
        shop.settled(shop.buy("tx-1"))
        assert (shop.all("/orders")[0]["codes"], shop.in_stock()) == (["CODE-1"], 0)
        workers = own_installation.processes("rq:worker")
        assert len(workers) == len(WORKER_QUEUES)
        for worker in workers:
            worker.kill()

    assert figures(finished(page)) == ["5,001", "0", "0"]
    assert (shop.in_stock(), shop.audit()) == (5001, [])


def test_a_batch_is_withdrawn_after_a_confirmation_and_once(shop, owner):
    shop.add_codes("A1", "A2", "A3")
    order = shop.place()

    question = owner.get("/console/stock").follow("Withdraw")
    assert "Sold or reserved 1 To be taken off sale 2" in question
    assert shop.in_stock() == 2
    assert "Codes taken off sale: 2" in question.submit("Withdraw the batch")
    assert "Withdrawn" in question.submit("Withdraw the batch")

    shop.settled(shop.pay("tx-1", order=order))
    assert (shop.order(order)["codes"], shop.in_stock()) == (["A1"], 0)
    assert shop.sql("SELECT count(*) FROM activity WHERE {mine} AND action ~ 'batch'") == [(1,)]
    assert figures(paste(owner, "A1\nA2\nA3")) == ["0", "1", "0", "2"]


def test_a_withdrawal_says_when_an_import_is_in_its_way(shop, owner):
    shop.add_codes("A1")
    question = owner.get("/console/stock").follow("Withdraw")

    with stock_is_being_changed(shop):
        assert "Codes are being added" in question.submit("Withdraw the batch")


def test_batches_are_paged_and_found_by_product(shop, owner):
    shop.post("/products", sku="other", name="Çiçek", price="1")
    shop.add_codes("B1", sku="other")
    for number in range(50):
        shop.add_codes(f"A{number}")

    first = owner.get("/console/stock").follow("All batches")

    assert (len(first.texts("tbody tr")), "Çiçek" in first) == (50, False)
    assert "Çiçek" in first.follow("Next")
    assert len(owner.get("/console/stock?q=cicek").follow("Çiçek").texts("tbody tr")) == 1


def test_another_shops_import_and_batch_are_not_found(shop, owner, make_shop):
    shop.add_codes("A1")
    withdrawal = owner.get("/console/stock").follow("Withdraw").path
    path = paste(owner, "B1").path
    other = staff(make_shop())

    for address in (path, f"{path}/replace", withdrawal):
        assert other.get(address).status == 404
    for address in (f"{path}/read", f"{path}/confirm", f"{path}/discard", withdrawal):
        assert other.post(address, reading=0).status == 404
    assert (waiting(shop), shop.in_stock()) == (1, 1)
