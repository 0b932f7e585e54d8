"""Banks' marks for debit and credit beside an amount, and their numbers for currencies."""

import pytest

from services.reconciliation import bank_statements
from tests.support.shop import Shop


@pytest.fixture(scope="module")
def read(installation):
    shop = Shop(installation, stock=0)

    def entries(header, *rows):
        lines = [f"Date;{header}", *(f"2026-01-25;{row}" for row in rows)]
        with shop.scope():
            return bank_statements.read("\n".join(lines).encode()).entries

    return entries


@pytest.mark.parametrize("marks", [" CR| DR", " (A)| (B)", "Cr|Dr.", " PLN CR| zł (D)"])
def test_a_mark_after_an_amount_is_its_sign(read, marks):
    came, went = marks.split("|")
    found = read("Amount", f"1.100,00{came}", f"40,00{went}", f"5,00 EUR{came[-3:].rjust(4)}")
    assert [(e.amount, e.currency) for e in found] == [(1100, "PLN"), (-40, "PLN"), (5, "EUR")]


def test_an_amount_without_a_mark_among_credits_is_doubted(read):
    assert [bool(e.doubts) for e in read("Amount", "100,00 CR", "40,00")] == [False, True]


def test_a_currency_may_be_a_number_but_an_amount_is_no_currency(read):
    found = read("Amount;Currency", "978;985", "1;949", "1;978", "1;840")
    assert [entry.currency for entry in found] == ["PLN", "TRY", "EUR", "USD"]
