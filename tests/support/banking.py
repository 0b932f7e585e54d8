"""A shop's bank account, and its statements."""

from pathlib import Path

from tests.support.shop import ANNA
from tests.support.visitors import customer

IBAN = "PL61 1090 1014 0000 0712 1981 2874"
"""The sample of the IBAN registry."""
LIST = "/console/transfers"
HEADER = "Data księgowania;Tytuł;Nr transakcji;Kwota;Waluta"


def connect(shop, name="bank", iban=IBAN):
    return shop.connect(name, "bank_transfer", iban=iban, holder="Sample Shop sp. z o.o.")


def reference_of(shop, email=ANNA):
    return customer(shop, email).get("/account/top-up").texts("#bank-transfer code")[-1]


def received(who, amount="100,00", reference="FT-1", day="2026-01-05"):
    """The fields of a single confirmation."""
    return {"customer": who, "amount": amount, "reference": reference, "day": day}


def statement(*rows, day="05.01.2026", title="Historia rachunku"):
    """A row is a title, the bank's reference, an amount, and perhaps a currency."""
    lines = [";".join([day, *row, "PLN"][:5]) for row in rows]
    return "\r\n".join([f"{title};;;;", "", HEADER, *lines]).encode("cp1250")


def sample(name, reference="KD7-M4X-92W"):
    """A made-up statement in a bank's layout, with this customer's reference in it."""
    data = (Path(__file__).parents[1] / "reconciliation" / "files" / name).read_bytes()
    return data.replace(b"KD7-", reference[:4].encode()).replace(b"M4X-92W", reference[4:].encode())


def mt940(*entries, opening=1000, currency="PLN"):
    """An entry is its mark (C, D, RC or RD), a whole amount, the bank's reference and a title."""
    lines = [":20:ST1", f":25:/{IBAN.replace(' ', '')}", f":60F:C260105{currency}{opening},00"]
    for mark, amount, number, title in entries:
        lines += [f":61:2601050105{mark}N{amount},00NTRFNONREF//{number}", f":86:{title}"]
        opening += amount if mark in ("C", "RD") else -amount
    return "\r\n".join([*lines, f":62F:C260105{currency}{opening},00", "-"]).encode()


def confirm(visitor, *values, **named):
    return visitor.get(LIST).submit("Credit the wallet", **received(*values, **named))


def upload(visitor, data):
    page = visitor.get(f"{LIST}/statement")
    return page.submit("Show the preview", files={"file": ("statement.csv", data)})


def rows(page):
    """The numbers of the rows, by what becomes of them."""
    groups = (card["id"] for card in page.html.select("form .card[id]:not(#reading)"))
    return {group: [int(row) for row in page.texts(f"#{group} td:first-child")] for group in groups}


def ticked(page):
    """The fields by which a person says that every look-alike on the page is other money."""
    return {box["name"]: box["value"] for box in page.html.select("[name^=distinct]")}
