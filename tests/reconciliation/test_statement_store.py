"""Providers' statements are stored encrypted, and go with the raw bodies or with their buyer."""

import pytest

from tests.support.dumps import places_of
from tests.support.files.sheets import workbook
from tests.support.files.statements import picked
from tests.support.shop import ANNA, unique
from tests.support.visitors import staff
from tests.support.waiting import eventually

NO_HEADER = b"tx-1,50.00,2026-01-05,Zofia Sample\ntx-2,9.00,2026-01-05,Other Buyer\n"
HEADED = b"Transaction ID,Amount,Date,Name\n" + NO_HEADER


@pytest.fixture
def upload(shop):
    finance = staff(shop, "finance")
    return lambda data: finance.get("/console/statements").submit(
        "Compare", files={"file": ("january.csv", data)}
    )


def kept(shop):
    """For each statement, whether it has a sealed file and whether it has a plain one."""
    sql = (
        "SELECT sealed_file IS NOT NULL, file IS NOT NULL FROM statements WHERE {mine} ORDER BY seq"
    )
    return shop.sql(sql)


def test_no_name_is_stored_plain_and_the_columns_can_still_be_picked(shop, upload):
    page = upload(NO_HEADER)

    assert "Zofia Sample" in page
    page = picked(page, transaction=0, amount=1, moment=2)
    assert "Checked again" in page.submit("Check again")
    assert places_of(shop, "zofia", "other buyer") == set()


def test_a_file_expires_with_the_raw_bodies_and_its_result_stays(shop, upload):
    old, young = upload(HEADED), upload(HEADED + b"tx-3,1.00,2026-01-05,Third\n")
    aging = "UPDATE statements SET created_at = now() - make_interval(months => %s) WHERE id = %s"
    for page, months in ((old, 19), (young, 17)):
        shop.sql(aging, months, page.path.rpartition("/")[2])

    shop.post("/audit/run")

    eventually(lambda: kept(shop) == [(False, False), (True, False)])
    page = old.submit("Check again")
    assert ("Its file has expired" in page, "tx-2" in page) == (True, True)
    assert "tx-2" in upload(HEADED)
    assert shop.sql("SELECT count(sealed_examples) FROM statements WHERE {mine}") == [(1,)]


def test_a_file_of_the_first_release_opens_and_is_then_sealed(shop, upload):
    page = upload(NO_HEADER)
    shop.sql(
        "UPDATE statements SET file = %s, sealed_file = NULL, sealed_examples = NULL WHERE {mine}",
        NO_HEADER,
    )
    assert "Zofia Sample" in page.visitor.get(page.url)
    assert "Checked again" in page.visitor.post(f"{page.path}/check")

    shop.post("/audit/run")

    eventually(lambda: kept(shop) == [(True, False)])
    assert places_of(shop, "zofia") == set()
    page = page.visitor.get(page.url)
    assert "Zofia Sample" in page
    assert "tx-2" in picked(page, transaction=0, amount=1, moment=2)


def test_anonymising_removes_the_files_that_have_the_address_in_any_format(shop, upload):
    wallet = shop.post("/customers", email=ANNA)["id"]
    table = "Transaction ID,Amount,Date,Mail\ntx-9,5.00,2026-01-05,{}\n"
    upload(table.format(ANNA.upper()).encode("utf-16"))
    upload(workbook(*(line.split(",") for line in table.format(ANNA).splitlines())))
    upload(table.format(f"jo{ANNA}").encode())

    shop.post(f"/customers/{wallet}/anonymise", unique())

    assert kept(shop) == [(False, False), (False, False), (True, False)]
