"""Reading bank statements, in made-up files laid out like those of Turkish and Polish banks."""

from datetime import date, datetime
from decimal import Decimal
from itertools import combinations

import pytest

from services.common.refusals import Invalid
from services.finance.transfers import bank_reference
from services.ledger import transfer_references
from services.ledger.transfer_references import ALPHABET, found_in
from services.reconciliation.bank_statements import MAX_ROWS, Statement
from tests.support.files.sheets import workbook
from tests.support.shop import Shop

DAY = date(2026, 1, 25)


@pytest.fixture(scope="module")
def shops(installation):
    return {currency: Shop(installation, stock=0, currency=currency) for currency in ("PLN", "TRY")}


@pytest.fixture
def read(shops):
    def entries(data, currency="PLN", picked=None):
        with shops[currency].scope():
            return Statement(data.encode() if isinstance(data, str) else data, picked).entries()[0]

    return entries


LAYOUTS = {
    "title rows, a currency after each amount, a closing balance": (
        "PLN",
        "Lista transakcji;;;;;\nWaluta:;PLN;;;;\n\n"
        "Data księgowania;Tytuł;Nr transakcji;Kwota blokady;Waluta;"
        "Kwota transakcji (waluta rachunku);Waluta\n"
        "2026-01-25;Zasilenie;'0077123';;;1 250,50;PLN\n"
        "2026-01-25;Opłata;'0077124';;;-12,00;PLN\n"
        ";Saldo końcowe;;;;1 238,50;PLN\n".encode("cp1250"),
    ),
    "hashes in the header, the currency in the amount": (
        "PLN",
        "#Data operacji;#Tytuł;#Numer referencyjny;#Kwota;\n"
        "25 stycznia 2026;Zasilenie;77123;+1\xa0250,50 zł;\n25.01.26;Opłata;77124;−12,00 PLN;\n",
    ),
    "commas, quotes, a title over unnamed columns": (
        "PLN",
        '"Data operacji","ID transakcji","Kwota","Opis transakcji",""\n'
        '"25-01-2026","77123","1,250.50","Zasi","lenie"\n"25-01-2026","77124","(12.00)","x",""\n',
    ),
    "debit and credit columns": (
        "TRY",
        "HESAP ÖZETİ\nDöviz Cinsi: TL\nİŞLEM TARİHİ;AÇIKLAMA;FİŞ NO;BORÇ;ALACAK;BAKİYE\n"
        "25/01/2026-14:03:11;Yükleme;77123;0,00;1.250,50;9,00\n"
        "25/01/2026 14:05;Masraf;77124;12,00;;9,00\nTOPLAM;;;12,00;1.250,50;\n".encode("cp1254"),
    ),
    "a mark for the side": (
        "TRY",
        "Tarih\tTutar (TL)\tBorç/Alacak\tAçıklama\tFiş/Dekont No\n"
        "25 Ocak 2026\t1.250,50\tA\tYükleme\t77123\n25.01.2026\t12\tB\tMasraf\t77124\n",
    ),
    "a minus at the end": (
        "TRY",
        "Tarih;Dekont No;Tutar\n25.01.2026;77123;₺1.250,50\n25.01.2026;77124;12,00- TL\n",
    ),
    "a workbook": (
        "TRY",
        workbook(
            ["Hesap Hareketleri"],
            [],
            [None, "Tarih/Saat", "Açıklama", "İşlem Tutarı", "Referans"],
            [None, datetime(2026, 1, 25, 14, 3), "Yükleme", 1250.5, 77123],  # noqa: DTZ001
            [None, DAY, "Masraf", -12, 77124],
        ),
    ),
}


@pytest.mark.parametrize(("currency", "data"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_money(read, currency, data):
    found = [
        (entry.reference, entry.amount, entry.currency, entry.day, entry.error)
        for entry in read(data, currency)
    ]

    assert found == [
        ("77123", Decimal("1250.50"), currency, DAY, None),
        ("", Decimal(-12), currency, DAY, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Ref;Kwota;Waluta\n1;5,00;EUR",
        "Ref;Kwota\n1;5,00 €",
        "Ref;Kwota (EUR)\n1;5,00",
        "Waluta rachunku: EUR\nRef;Kwota\n1;5,00",
        "Döviz Cinsi;;EUR\nRef;Kwota\n1;5,00",
        "#Waluta;\nEUR;\nRef;Kwota\n1;5,00",
    ],
)
def test_another_currency_is_seen_wherever_it_is_said(read, text):
    assert [(entry.currency, entry.amount, entry.reference) for entry in read(text)] == [
        ("EUR", 5, "")
    ]


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ("Ref;Kwota\n1;1.250", "could be 1.250 or 1250"),
        ("Ref;Kwota\n1;0,125", "more decimal places"),
        ("Ref;Kwota\n1;1,23457E+6", "changed by a spreadsheet"),
        ("Ref;Kwota\n1,23457E+18;5", "changed by a spreadsheet"),
        (workbook(["Ref", "Kwota"], [1234567890123456789, 5]), "changed by a spreadsheet"),
        ("Ref;Kwota\nNOTPROVIDED;5", "is not a bank's number"),
        ("Ref;Kwota;Tytuł\n;5;x", "reference is missing"),
        ("Ref;Kwota;Tytuł\n1;;x", "no amount"),
        ("Ref;Kwota;Strona\n1;5;?", "came or went"),
        ("Ref,Kwota,Tytuł\n1,12,50,x", "more cells than the header"),
    ],
)
def test_a_row_that_is_unclear_says_why(read, data, fault):
    [entry] = read(data)

    assert (fault in entry.error, entry.reference) == (True, ""), entry


def test_a_file_without_a_header_loses_no_row(read):
    entries = read("A1;5,00;\nA2;6,00;y", picked={"reference": 0, "amount": 1})

    assert [(entry.reference, entry.amount) for entry in entries] == [("A1", 5), ("A2", 6)]


def test_the_limits(read):
    full = "Ref;Kwota\n" + "1;5\n" * MAX_ROWS

    assert len(read(full)) == MAX_ROWS
    for data, why in ((full + "1;5", "more than 2,000 rows"), ("x" * 2**22, "larger than 2 MB")):
        with pytest.raises(Invalid, match=why):
            read(data)


def test_a_banks_reference_is_one_however_it_is_written():
    assert {bank_reference(text) for text in ("fiş-00/12", " FİŞ 0012", "'FIS0012'")} == {"FIS0012"}
    assert {bank_reference(text) for text in ("00120", "120", "120.0", "120,00")} == {"120"}


def test_a_customers_reference_is_found_however_a_bank_writes_it():
    ours = transfer_references.new()
    bare = ours.replace("-", "")

    for title in (
        *(ours, ours.lower(), " ".join(bare), f"FAST*ÇİÇEK LTD*{bare}*123", f"xx{bare}77"),
        *(f"Tytuł: {bare[:4]}\r\n{bare[4:]}", f"{bare[:7]}|{bare[7:]}", ours.replace("-", "–")),
    ):
        assert ours in found_in(title), title


def test_the_check_character_catches_every_slip_and_swap():
    bare = transfer_references.new().replace("-", "")
    typos = {bare[:at] + letter + bare[at + 1 :] for at in range(9) for letter in ALPHABET}
    for one, other in combinations(range(9), 2):
        swapped = list(bare)
        swapped[one], swapped[other] = bare[other], bare[one]
        typos.add("".join(swapped))

    assert [typo for typo in typos if found_in(typo)] == [bare]


@pytest.mark.parametrize(
    ("written", "day", "fault"),
    [
        ("46085", date(2026, 3, 4), None),
        ("20260304101530", date(2026, 3, 4), None),
        ("04/03/2026", None, "Tarih: “04/03/2026” could be 2026-03-04 or 2026-04-03"),
        ("31.02.2026", None, "Tarih: “31.02.2026” is not a date"),
    ],
)
def test_a_date_is_read_or_says_why_not(read, written, day, fault):
    [entry] = read(f"Tarih;Dekont No;Tutar\n{written};D123;100,00", "TRY")

    assert (entry.day, entry.day_error and entry.day_error.partition(";")[0]) == (day, fault)
