"""Reading bank statements, in made-up files laid out like those of Turkish and Polish banks."""

import contextlib
from datetime import date, datetime
from decimal import Decimal
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given

from services.common.refusals import Invalid
from services.finance.transfers import bank_reference
from services.ledger import transfer_references
from services.ledger.transfer_references import ALPHABET, found_in
from services.reconciliation import bank_statements
from services.reconciliation.bank_statements import MAX_ROWS
from services.tables.table_choices import Ambiguous, Choices
from tests.support.banking import mt940, sample
from tests.support.files.sheets import workbook
from tests.support.mutations import damaged
from tests.support.shop import Shop

DAY = date(2026, 1, 25)


@pytest.fixture(scope="module")
def shops(installation):
    return {currency: Shop(installation, stock=0, currency=currency) for currency in ("PLN", "TRY")}


@pytest.fixture
def read(shops):
    def entries(data, currency="PLN", **choices):
        data = data.encode() if isinstance(data, str) else data
        with shops[currency].scope():
            return bank_statements.read(data, Choices(**choices)).entries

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
        "Ref;Kwota;Saldo\n1;5,00;9,00 EUR",
        "Ref;Uznania;Obciążenia;Saldo (EUR)\n1;5,00;;9,00",
        mt940(("C", 5, "B1", "x"), currency="EUR"),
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
    entries = read("A1;5,00;\nA2;6,00;y", columns={"reference": "1", "amount": "2"})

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


MARCH_4 = date(2026, 3, 4)
SHEETS = Path(__file__).parents[1] / "tables" / "files"


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("mbank.csv", ""),
        ("mbank-list.csv", ""),
        ("pko.csv", ""),
        ("ing.csv", "202606397300000001"),
        ("santander.csv", ""),
        ("pekao.csv", "C992606300000001"),
        ("millennium.csv", ""),
        ("alior.csv", ""),
        ("pko.sta", "6460500500000001"),
        ("ing.sta", ""),
        ("camt053.xml", "6460500500000001"),
    ],
)
def test_the_exports_of_polish_banks_are_read_without_a_question(read, name, number):
    hers = transfer_references.new()
    booked = [entry for entry in read(sample(name, hers)) if entry.status == "booked"]

    went, came = sorted(booked, key=lambda entry: entry.amount)

    assert (came.amount, came.currency, came.day, came.number) == (1250, "PLN", MARCH_4, number)
    assert (hers in found_in(came.text), "Doładowanie" in came.title) == (True, True)
    assert (bool(came.reference), came.doubts, came.error) == (True, [], None)
    assert (went.amount, went.day, went.reference, went.error) == (-40, date(2026, 3, 5), "", None)


@pytest.mark.parametrize("name", ["santander.csv", "pko.sta", "camt053.xml", "mbank.csv"])
def test_an_account_in_euros_is_seen_in_every_layout(read, name):
    entries = read(sample(name).replace(b"PLN", b"EUR"))

    assert [(entry.currency, entry.reference) for entry in entries] == [("EUR", "")] * 2


def test_santanders_export_is_known_below_a_title_and_with_other_dates(read):
    data = b"Historia\r\n" + sample("santander.csv").replace(b"-03-2026", b" marca 2026")

    assert [(entry.amount, entry.day.day) for entry in read(data)] == [(-40, 5), (1250, 4)]


def test_a_second_account_and_a_cells_format_have_their_own_currency(read):
    two = read((SHEETS / "bank-two-accounts.csv").read_bytes())
    joined = mt940(("C", 5, "B1", "x")) + b"\r\n" + mt940(("C", 6, "B2", "x"), currency="EUR")

    assert [(entry.amount, entry.currency) for entry in two] == [(100, "PLN"), (50, "EUR")]
    assert [(entry.amount, entry.currency) for entry in read(joined)] == [(5, "PLN"), (6, "EUR")]
    assert read((SHEETS / "bank-euro-cell-format.xlsx").read_bytes())[0].currency == "EUR"


@pytest.mark.parametrize(
    ("name", "amounts"),
    [
        ("bank-libreoffice.ods", ["-800.25", "150.50", "1234.50"]),
        ("bank-excel-97.xls", ["-800.25", "150.50", "1234.50"]),
        ("bank-html-table.xls", ["-800.25", "150.50", "1234.50"]),
        ("bank-quoted-company-name.csv", ["50", "100"]),
        ("bank-mbank.csv", ["-40", "1250"]),
    ],
)
def test_other_kinds_of_table_are_read(read, name, amounts):
    entries = read((SHEETS / name).read_bytes())

    assert sorted(entry.amount for entry in entries) == list(map(Decimal, amounts))
    assert all(entry.reference for entry in entries if entry.amount > 0)


@pytest.mark.parametrize("name", ["bank-mt940.sta", "bank-camt053.xml"])
def test_mt940_and_camt_give_the_banks_number(read, name):
    came = read(sample(name))[0]

    assert (came.reference, came.amount, came.day) == ("BNK900001", Decimal("150.50"), MARCH_4)


@pytest.mark.parametrize(
    ("header", "word", "status"),
    [
        ("Status", "Odrzucony", "failed"),
        ("Durum", "İPTAL EDİLDİ", "failed"),
        ("State", "PENDING", "pending"),
        ("Typ transakcji", "Blokada", "pending"),
        ("Etap", "W trakcie realizacji", "pending"),
        ("Sonuç", "İşlem başarısız", "failed"),
        ("Status", "Zrealizowany", "booked"),
        ("Status", "", "booked"),
    ],
)
def test_only_a_booked_row_is_money(read, header, word, status):
    [entry] = read(f"Data;Ref;Kwota;{header}\n04.03.2026;T1;5,00;{word}")

    assert (entry.status, bool(entry.reference), entry.doubts) == (status, status == "booked", [])


def test_a_row_without_its_booking_day_is_pending(read):
    [entry] = read("Data transakcji;Data księgowania;Ref;Kwota\n04.03.2026;;T1;5,00")

    assert (entry.status, entry.reference) == ("pending", "")


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("Ref;Kwota;Status\n1;5,00;Do akceptacji", "“Do akceptacji” is not known to mean booked"),
        ("Ref;Kwota;Tytuł\n1;5,00;ZWROT PRZELEWU", "may be a returned or failed payment"),
        ("Ref;Kwota;Typ\n1;5,00;Przelew wychodzący", "may have gone out"),
        ("Ref;Kwota;Tytuł\n1;5,00;x\nSaldo końcowe: 5,00;;EUR", "Row 3 names EUR"),
        ("Data;Kwota;Saldo\n4.3.2026;5,00;9,00\n4.3.2026;5,00;9,00", "may be row 2, listed again"),
        ("Data;Kwota\n4.3.2026;5,00\nData;Kwota\n4.3.2026;5,00", "may be row 2, listed again"),
    ],
)
def test_a_row_that_may_be_no_new_money_has_a_doubt(read, text, doubt):
    assert doubt in " ".join(read(text)[-1].doubts)


@pytest.mark.parametrize(
    ("cell", "meaning", "result"),
    [("EUR", "currency", (5, "EUR")), ("D", "direction", (-5, "PLN"))],
)
def test_an_unknown_column_that_could_change_the_money_is_asked_about(read, cell, meaning, result):
    text = f"Ref;Kwota;Xyz\n1;5,00;{cell}"

    with pytest.raises(Ambiguous, match="“Xyz” is not read"):
        read(text)
    assert [(e.amount, e.currency) for e in read(text, columns={meaning: "Xyz"})] == [result]


def test_a_row_without_a_number_waits_for_the_order_of_its_date(read):
    text = "Tarih;Açıklama;Tutar\n04/03/2026;EFT;100,00"

    [unread], [one], [other] = (read(text, "TRY", day_first=first) for first in (None, True, False))

    assert (unread.reference, "could be 2026-03-04 or" in unread.error) == ("", True)
    assert (one.day, other.day, one.reference) == (MARCH_4, date(2026, 4, 3), other.reference)


def test_a_made_reference_survives_a_new_encoding_format_and_release(read):
    head, row = ["Data", "Tytuł", "Kwota"], ["04.03.2026", "Żółć  1", "5,00"]
    text = f"{';'.join(head)}\n{';'.join(row)}"
    saved = text, text.encode("cp1250"), workbook(head, [MARCH_4, "Żółć 1", 5])

    assert {read(data)[0].reference for data in saved} == {"NOREF9D21AA438F1"}


def camt(*entries):
    start, end = sample("camt053.xml").decode().split("<Ntry>")[0], "</Stmt></BkToCstmrStmt>"
    return "".join([start, *entries, end, "</Document>"])


def ntry(more="", status="BOOK", amount="30.00"):
    return (
        f'<Ntry><Amt Ccy="PLN">{amount}</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts>{status}</Sts>'
        f"<BookgDt><Dt>2026-03-04</Dt></BookgDt><AcctSvcrRef>B1</AcctSvcrRef>{more}</Ntry>"
    )


def batch(*amounts):
    details = (
        f'<TxDtls><Amt Ccy="PLN">{each}</Amt><RmtInf><Ustrd>for {each}</Ustrd></RmtInf></TxDtls>'
        for each in amounts
    )
    return f"<NtryDtls>{''.join(details)}</NtryDtls>"


def test_a_camt_batch_is_its_transfers(read):
    entries = read(camt(ntry(batch(10, 20))))

    assert [(e.row, e.amount, e.title) for e in entries] == [(1, 10, "for 10"), (2, 20, "for 20")]
    assert len({entry.reference for entry in entries} - {""}) == 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (camt(ntry(status="PDNG")), "PDNG"),
        (camt(ntry("<RvslInd>true</RvslInd>")), "reverses a payment"),
        (camt(ntry(batch(10, 25))), "It is a batch"),
        (camt(ntry(amount="3e1")), "lacks a valid amount"),
        (mt940(("RD", 5, "B1", "x")), "reverses a payment"),
    ],
    ids=["pending", "reversal", "batch", "amount", "mt940"],
)
def test_an_entry_that_is_no_top_up_says_why(read, data, why):
    [entry] = read(data)

    assert (entry.reference, why in (entry.error or entry.status_text)) == ("", True)


def test_entries_of_one_statement_that_share_a_number_are_all_money(read):
    entries = read(mt940(("C", 5, "B1", "x"), ("C", 5, "B1", "x")))

    assert len({entry.reference for entry in entries if not entry.doubts} - {""}) == 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (mt940(("C", 5, "B1", "x")).replace(b"CN5,00", b"CN5.00"), "Row 4: “:61:"),
        (mt940(("C", 5, "B1", "x")).replace(b":61:2601", b":61:2613"), "Row 4: “:61:"),
        (mt940(("C", 5, "B1", "x")).replace(b":60F:C260105PLN1000,00", b""), "no opening balance"),
        (camt(ntry())[:-30], "Row 6: the XML is damaged"),
        (camt(ntry()).replace("<Document", '<!DOCTYPE d [<!ENTITY e "x">]><Document'), "DOCTYPE"),
    ],
    ids=["amount", "date", "currency", "cut", "doctype"],
)
def test_a_damaged_mt940_or_camt_file_is_refused(read, data, why):
    with pytest.raises(Invalid, match=why):
        read(data)


def test_an_mt940_file_that_does_not_add_up_or_is_cut_short_is_remarked_on(shops):
    whole = mt940(("C", 5, "B1", "x"))
    with shops["PLN"].scope():
        sound, wrong, cut = (
            " ".join(bank_statements.read(data).remarks)
            for data in (whole, whole.replace(b"1005", b"1006"), whole.partition(b":62F")[0])
        )

    assert (sound, "Row 6: the entries do not add" in wrong, "cut short" in cut) == ("", True, True)


@pytest.mark.parametrize("name", ["pko.sta", "camt053.xml", "santander.csv"])
def test_any_damage_to_a_statement_is_read_or_refused_in_words(read, name):
    @given(damaged(sample(name)))
    def holds(data):
        with contextlib.suppress(Invalid):
            assert repr(read(data)).encode()

    holds()


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        ("{header}\n{row}\n\nOperacje oczekujące\n{header}\n{other}", [6]),
        ("{header}\nBlokady;;\n{row}\nOperacje zaksięgowane;;\n{other}", [3]),
        ("Reddedilen işlemler\n{header}\n{row}", [3]),
        ("Blokady: 0,00\nBlokady;0,00\n{header}\n{row}", []),
        ("{header};Uwagi\n{row};Failed - no funds", [2]),
        ("{header};Saldo\n{row};1100,00\n{other};1050,00", [3]),
        ("{header};Saldo\n{other};1050,00\n{row};1100,00", [2]),
        ("{header};Saldo\n{row};200,00\n{row};100,00", []),
    ],
)
def test_a_heading_a_note_or_a_falling_balance_puts_a_row_in_doubt(read, text, doubted):
    lines = {"row": "05.01.2026;a;100,00", "other": "06.01.2026;b;50,00"}

    entries = read(text.format(header="Data;Tytuł;Kwota", **lines))

    assert [entry.row for entry in entries if entry.doubts] == doubted
