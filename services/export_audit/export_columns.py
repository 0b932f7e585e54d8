"""Finds the header of another shop's order export, and which column holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables.headers import currency_of_column, key
from services.tables.sheets import Cell, Row, cell_text, in_row

# Without spaces, punctuation and accents. A name after a bar yields to those before it.
_NAMES = {
    "id": """transactionid transactionno transactionnumber transactionnr transactionreference
        transactionref txnid txid trxid transid txnno paymenttransactionid ordertransactionid
        islemno islemnumarasi islemid islemkimligi odemeislemno idtransakcji nrtransakcji
        numertransakcji identyfikatortransakcji transakcjaid
        | paymentreference paymentref paymentintent paymentintentid chargeid merchantoid odemeno
        odemeid odemenumarasi idplatnosci nrplatnosci numerplatnosci identyfikatorplatnosci
        | paymentid | transaction txn tx transakcja islemkodu kodtransakcji transactioncode""",
    "code": """code codes pin pins pincode epin epins epincode deliveredcode deliveredcodes
        redeemcode giftcode giftcardcode cardcode activationcode activationkey licensekey
        licensekeys licencekey licencekeys productkey cdkey gamekey steamkey serialkey kod kodu
        kodlar pinkodu epinkod epinkodu teslimedilenkod aktivasyonkodu lisansanahtari kody kodpin
        wydanykod koddoladowania kodaktywacyjny kluczaktywacyjny kluczlicencyjny kluczproduktu
        | key keys license licence anahtar klucz klucze | voucher vouchercode sifre""",
    "order": """orderid ordernumber orderno ordernr siparisno siparisid siparisnumarasi sipariskodu
        idzamowienia nrzamowienia numerzamowienia | order ordername siparis zamowienie""",
    "sku": """sku lineitemsku itemsku productsku variantsku variationid productcode itemcode
        urunkodu stokkodu kodproduktu | productid urunid idproduktu model""",
    "product": """product productname itemname lineitemname producttitle urun urunadi produkt
        nazwaproduktu | item game oyun gra towar""",
    "quantity": """quantity qty lineitemquantity itemquantity productquantity quantityrefund adet
        urunadedi ilosc liczbasztuk sztuk szt | miktar""",
    "price": """unitprice lineitemprice itemcost itemprice productprice birimfiyat birimfiyati
        cenajednostkowa | price fiyat fiyati satisfiyati cena cenabrutto""",
    "amount": """linetotal itemtotal | amount tutar tutari islemtutari kwota kwotatransakcji
        kwotabrutto wartosc wartoscbrutto | value""",
    "total": """ordertotal ordertotalamount grandtotal siparistutari geneltoplam wartosczamowienia
        | total totalamount totalprice amountpaid paidamount toplam toplamtutar odenentutar razem
        suma""",
    "currency": """currency currencycode ordercurrency ccy parabirimi doviz dovizcinsi waluta""",
    "status": """orderstatus siparisdurumu statuszamowienia | status durum durumu stan
        | financialstatus paymentstatus odemedurumu islemdurumu statusplatnosci statustransakcji""",
}
MEANINGS = tuple(_NAMES)
HOLDS = {
    "id": "the payment's transaction id",
    "code": "the delivered code",
    "order": "the order's number",
    "sku": "the product's code",
    "product": "the product's name",
    "quantity": "how many were bought",
    "price": "the price of one",
    "amount": "the row's amount",
    "total": "the order's total",
    "currency": "the currency",
    "status": "the order's status",
}
_RANKS = {
    name: (meaning, rank)
    for meaning, names in _NAMES.items()
    for rank, equals in enumerate(names.split("|"))
    for name in equals.split()
}
NO_COLUMN = "none"
_TITLES_LISTED = 20


class WhichColumn(Invalid):
    """The error that asks the user to name the column for `meaning`."""

    def __init__(self, message: str, meaning: str) -> None:
        super().__init__(message)
        self.meaning = meaning


@dataclass(frozen=True)
class Header:
    number: int
    titles: list[str]
    columns: dict[str, int]
    """The position of each meaning that it has, and always of `id`."""

    def title(self, meaning: str) -> str:
        return self.titles[self.columns[meaning]]


def find(rows: Sequence[Row], chosen: Mapping[str, str]) -> Header | None:
    """Return the header among these rows, or None if no row names a column of transaction ids.

    `chosen` has the columns that the user named, by title or by number from 1.
    """
    named = [(_named_in(row, chosen), row) for row in rows]
    headers = [
        (len(found) + sum(map(_is_label, row[1])), found, row)
        for found, row in named
        if found.get("id")
    ]
    if not headers:
        return None
    # A title may be the one word "Transaction", so the fuller row wins; of equals, the first.
    _score, found, (number, cells) = max(headers, key=lambda header: header[0])
    titles = [cell_text(cell) for cell in cells]
    for meaning, positions in found.items():
        if not positions:
            problem = _(
                "the header has no column %(name)r for %(what)s. It has %(titles)s.",
                name=chosen[meaning],
                what=HOLDS[meaning],
                titles=_listed(cells),
            )
            raise WhichColumn(in_row(number, problem), meaning)
        if len(positions) > 1 and meaning in ("id", "code", *chosen):
            one, other = (f"{titles[at]!r} ({at + 1})" for at in positions[:2])
            problem = _(
                "the columns %(one)s and %(other)s could both hold %(what)s.",
                one=one,
                other=other,
                what=HOLDS[meaning],
            )
            raise WhichColumn(in_row(number, problem), meaning)
    return Header(number, titles, {meaning: at[0] for meaning, at in found.items()})


def _listed(titles: Sequence[Cell]) -> str:
    filled = [repr(cell_text(title)[:40]) for title in titles if title]
    return ", ".join(filled[:_TITLES_LISTED]) + ", …" * (len(filled) > _TITLES_LISTED)


def _is_label(cell: object) -> bool:
    return isinstance(cell, str) and _rank(cell) is not None


def _rank(title: str) -> tuple[str, int] | None:
    if len(title) > 80:
        return None
    bare = re.sub(r"[(\[].*", "", title)
    if currency_of_column(bare):
        bare = re.sub(r"[ _][^ _]+$", "", bare)
    return _RANKS.get(key(title)) or _RANKS.get(key(bare))


def _named_in(row: Row, chosen: Mapping[str, str]) -> dict[str, list[int]]:
    titles = [cell_text(cell) for cell in row[1]]
    picked = {
        meaning: _positions(name, titles) for meaning, name in chosen.items() if name != NO_COLUMN
    }
    taken = {at for positions in picked.values() for at in positions}
    ranked: dict[str, dict[int, list[int]]] = {}
    for at, title in enumerate(titles):
        if (found := _rank(title)) and found[0] not in chosen and at not in taken:
            ranked.setdefault(found[0], {}).setdefault(found[1], []).append(at)
    named = {meaning: ranks[min(ranks)] for meaning, ranks in ranked.items()} | picked
    if titles[0] == "Name" and "Lineitem name" in titles and "order" not in chosen:
        named["order"] = [0]  # Shopify's word for the order's number.
    return named


def _positions(name: str, titles: Sequence[str]) -> list[int]:
    if re.fullmatch("[0-9]{1,4}", name):
        return [int(name) - 1] if 0 < int(name) <= len(titles) else []
    exact = [at for at, title in enumerate(titles) if title == name]
    return exact or [at for at, title in enumerate(titles) if key(title) == key(name) != ""]
