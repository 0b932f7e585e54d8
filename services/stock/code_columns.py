"""Names the columns of a code file, finds them where it has no header, and asks about the rest."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime

from services.common.formats import folded
from services.common.i18n import _, lazy
from services.stock.code_heuristics import has_substance, has_words, is_figure, is_sentence, shape
from services.stock.code_products import ProductLookup
from services.tables import cells, columns, currencies, statuses
from services.tables.cells import Cell
from services.tables.columns import Column
from services.tables.grids import HEAD_ROWS, Line
from services.tables.table_choices import in_row
from services.tables.table_rows import Table

_PINS = "pin pins pincode pinnumber pinno pinkodu kodpin sifre parola haslo password"
_CARDS = """cardnumber cardno cardnum giftcardnumber giftcardno vouchernumber voucherno kartno
    kartnumarasi hediyekartino numerkarty nrkarty numerbonu nrbonu numervouchera login username
    kullaniciadi nazwauzytkownika"""
_CODES = f"""code codes key keys voucher vouchers epin epins epincode redeemcode redemptioncode
    vouchercode giftcode giftcardcode cardcode claimcode activationcode activationkey licensekey
    licencekey productkey cdkey gamekey steamkey kod kodu kodlar anahtar epinkodu epinsifresi
    aktivasyonkodu lisansanahtari kody klucz klucze koddoladowania kodaktywacyjny kluczaktywacyjny
    kluczlicencyjny kluczproduktu {_PINS} {_CARDS}""".split()
# Numbered or lettered, as in CODE-1 and CODE-S, it is a code and no header.
_ONE_OF_A_SERIES = re.compile(r"[^(\[0-9]*[0-9]|.*[-_ ]\w$")
_SECRET = re.compile(r"\b(pin|cv[cv]|secur|secret|pass|access|scratch|sifre|guvenlik|haslo|zabezp)")
_OTHER_DATE = re.compile(
    "purchas|bought|order|creat|issue|invoice|deliver|added|generat|release|from|start|alis|alim"
    "|siparis|olustur|fatura|teslim|baslang|zakup|zamow|utworz|wystaw|faktur|dostaw|dodan"
)
_SECOND_CODE = re.compile(r"[ck]ontrol|check|verif|weryfik|dogrulama|activat|(code|kod|key) ?[23]")
_EXPIRY_WORD = re.compile(
    r"\bexp\b|expir|valid (un)?til|wazn(osc|. do)|gecerli(lik|dir)|son kullan"
)
PARTS = ("pin", "extra")


def names_codes(title: str) -> bool:
    """Return whether a text is a header for the codes."""
    if len(title) > 60 or _ONE_OF_A_SERIES.match(title):
        return False
    bare = re.sub(r"[(\[].*|[\W_]", "", title)
    # A letter outside ASCII becomes a wildcard, since one word may not show its code page.
    pattern = re.sub("[^\0-\x7f]", ".", bare).lower()
    if 0 < pattern.count(".") * 2 < len(pattern):
        return any(re.fullmatch(pattern, name) for name in _CODES)
    return pattern in _CODES


def speaks_of_expiry(text: str) -> bool:
    return bool(_EXPIRY_WORD.search(folded(text)))


COLUMNS = {
    # Of several, `settle` picks one or asks.
    "code": Column(
        lambda title: 0 if names_codes(title) else None,
        required=True,
        label=lazy("Code"),
        first_wins=True,
        once=True,
    ),
    "pin": Column(
        f"""securitycode securitypin secretcode accesscode accessnumber scratchcode cardpin cvv cvc
        cvv2 cvc2 guvenlikkodu kartsifresi kodzabezpieczajacy kodbezpieczenstwa kodcvv | {_PINS}""",
        label=lazy("Second part, such as a PIN"),
    ),
    "extra": Column("", label=lazy("Third part")),
    "serial": Column(
        f"""serial serials serialno serialnumber sn seri serino serinumarasi numerseryjny nrseryjny
        seryjny | {_CARDS}""",
        label=lazy("Serial"),
    ),
    "cost": Column(
        """cost costs unitcost costprice purchaseprice buyprice maliyet birimmaliyet alis alisfiyati
        koszt kosztjednostkowy kosztzakupu kosztnetto kosztbrutto cenazakupu""",
        label=lazy("Cost"),
        is_money=True,
    ),
    "currency": Column(currencies.LABELS, label=lazy("Currency")),
    "expiry": Column(
        """expiry expires expire expiration expirydate expiredate expireddate expirationdate
        expireson expiresat expireat exp expdate dateofexpiry validuntil validto validtill validtil
        validthru validthrough useby usebefore bestbefore redeemby goodthru skt sonkullanma
        sonkullanim sonkullanmatarihi sonkullanimtarihi gecerlilik gecerliliktarihi
        songecerliliktarihi bitistarihi waznosc waznydo waznydodnia waznedo waznado datawaznosci
        terminwaznosci wygasa datawygasniecia | enddate validity""",
        label=lazy("Expiry"),
    ),
    "sku": Column(
        """sku productsku | productcode itemcode stockcode stokkodu urunkodu kodproduktu kodtowaru
        indeks symbol""",
        label=lazy("SKU"),
    ),
    "product": Column(
        """product productname item itemname urun urunadi produkt nazwaproduktu towar
        | game oyun gra name nazwa title tytul""",
        label=lazy("Product"),
        first_wins=True,
    ),
    "value": Column(
        """facevalue denomination nominal kupur wartoscnominalna | value deger wartosc
        | amount tutar kwota""",
        label=lazy("Face value"),
        first_wins=True,
    ),
    "region": Column(
        "region regionlock territory bolge bolgesi | country ulke kraj",
        label=lazy("Region"),
        first_wins=True,
    ),
    "platform": Column("platform platforma", label=lazy("Platform"), first_wins=True),
    "status": Column(
        """status state codestatus cardstatus keystatus durum durumu stan statuskodu
        | used redeemed usedat redeemedat kullanildi wykorzystany uzyty""",
        label=lazy("Status"),
        first_wins=True,
    ),
}


def guess(table: Table, lookup: ProductLookup) -> dict[str, int]:
    """Find the columns of a sheet in which no header names the codes. Without `code`, it asks."""
    body = _below_the_titles(table.head)
    if table.choices.header_row is None and _is_header(table, body):
        table.lay_out(body[0])
        body = body[1:]
    found, width = dict(table.positions), len(table.section.titles)
    if "code" in table.choices.columns or (table.header_row and "serial" in found):
        return found
    ignored = _ignored(table)
    texts = {at: _texts(body, at) for at in range(min(width, 200))}
    free = [at for at in texts if texts[at] and at not in ignored and at not in found.values()]
    for at in list(free) if len(free) > 1 else ():
        if _names_products(texts[at], lookup):
            found.setdefault("sku", at)
            free.remove(at)
        elif not table.header_row and _are_days_to_come(texts[at]):
            found.setdefault("expiry", at)
        elif len(texts[at]) == len(body) and all(map(_is_product_name, texts[at])):
            found.setdefault("product", at)
    candidates = [at for at in free if len(free) == 1 or _could_hold_codes(texts[at])]
    return found | {"code": candidates[0]} if len(candidates) == 1 else found


def _is_header(table: Table, body: Sequence[Line]) -> bool:
    """Return whether the first row is a header, though it has no known name for the codes."""
    titles = columns.titles_of(body[0][1])
    if sum(map(bool, titles)) == 1:
        return "serial" in table.finder.name(titles).meanings
    below = [str(cell) for _number, found in body[1:2] for cell in found]
    has_digits = [bool(re.search("[0-9]", "".join(row))) for row in (titles, below)]
    return has_digits == [False, True] and list(map(shape, titles)) != list(map(shape, below))


def choose_code_column(table: Table, lookup: ProductLookup) -> None:
    """Decide between several columns that are named for codes, or ask."""
    titles, positions = table.section.titles, dict(table.positions)
    taken = {at for meaning, at in positions.items() if meaning != "code"} | _ignored(table)
    named = [at for at, title in enumerate(titles[:200]) if names_codes(title)]
    if table.is_reviewed:
        table.is_own_choice |= len(named) > 1
    named = [at for at in named if at not in taken and table.samples(at)]
    if table.is_reviewed or "code" in table.choices.columns or not named:
        return
    # A sheet may also head a product's code "Code", but that column repeats itself.
    varied = [at for at in named if not _repeats(_samples(table, at))]
    varied = [at for at in varied if not all(map(lookup.named, _samples(table, at)))]
    if not varied and any(_could_hold_codes(_samples(table, at)) for at in _unnamed(table)):
        message = _("the column named for the codes repeats itself. Choose the column of codes.")
        raise table.question(in_row(table.header_row, message), "column", "code")
    is_pin = {at: columns.key(titles[at]) in _PINS.split() for at in named}
    rivals = sorted((at for at in named if at in varied or is_pin[at]), key=is_pin.__getitem__)
    first, *others = rivals or named
    for at in set(named) - {first, *others}:
        positions.setdefault("sku", at)
    free_parts = [part for part in PARTS if part not in positions]
    table.place(positions | {"code": first} | dict(zip(free_parts, others, strict=False)))
    if others:
        message = _(
            "both %(one)r and %(other)r could hold the code. Choose which. "
            "If the buyer needs both, read the other as the second part.",
            one=titles[first],
            other=titles[others[0]],
        )
        raise table.question(in_row(table.header_row, message), "column", "code")


def ask_about_the_rest(table: Table, lookup: ProductLookup) -> None:
    """Ask about each column that is not read, and could change what is sold."""
    doubts = {at: doubt for at in table.unread() if (doubt := _doubt(table, at, lookup))}
    # They stay as remarks, since an answer to any question settles every column on the page.
    table.remarks += [message + " " + _("It is not read.") for message, _meaning in doubts.values()]
    for at, (message, meaning) in doubts.items():
        table.ask_about(at, message + " " + _("Choose its meaning, or leave it unread."), meaning)


def _doubt(table: Table, at: int, lookup: ProductLookup) -> tuple[str, str] | None:
    """Return what to say about an unread column, and the meaning that it may have."""
    title, texts, read = table.section.titles[at], _samples(table, at), table.positions
    name, words = table.section.title_at(at), folded(title)
    are_dates = _are_dates(table.samples(at))
    if "expiry" not in read and (
        speaks_of_expiry(title) or (are_dates and not _OTHER_DATE.search(words))
    ):
        return _("“%(name)s” holds dates, which may be the expiry.", name=name), "expiry"
    if are_dates:
        return None
    if "cost" in read and "currency" not in read and all(map(currencies.named, texts)):
        message = _("“%(name)s” seems to name the currency of the cost.", name=name)
        is_ours = set(map(currencies.named, texts)) == {table.finder.currency}
        return None if is_ours else (message, "currency")
    if "sku" not in read and _names_products(texts, lookup):
        message = _("“%(name)s” names your products, and may be the SKU.", name=name)
        return None if set(map(lookup.named, texts)) == {lookup.chosen} else (message, "sku")
    if any(statuses.is_spent(title, cell) for cell in table.samples(at)):
        return _("“%(name)s” seems to call a code used or void.", name=name), "status"
    is_varied = len(set(texts)) > 1 and all(map(_is_product_name, texts))
    if is_varied and not read.keys() & {"sku", "product"} and len(set(texts)) < len(texts):
        return _("“%(name)s” seems to name several products.", name=name), "product"
    part, codes = "extra" if "pin" in read else "pin", _samples(table, read["code"])
    shapes = {shape(text) for text in codes if len(text) > 5}
    are_alike = not shapes.isdisjoint(map(shape, texts))
    if table.header_row and not title and are_alike:
        return _("“%(name)s” has no header, and seems to hold codes too.", name=name), part
    are_pins = all(len(text) <= 8 and text.isdecimal() for text in codes)
    is_likely = (
        columns.key(table.section.title("code")) in ("password", "parola", "haslo")
        or (title and are_pins and min(map(len, texts)) > 8)
        or (title and are_alike and not any(map(str.isdecimal, codes)))
        or _SECOND_CODE.search(words)
    )
    if _SECRET.search(words) or (is_likely and _could_hold_codes(texts)):
        return _("“%(name)s” may be a part of the code.", name=name), part
    return None


def _below_the_titles(rows: Sequence[Line]) -> Sequence[Line]:
    """Return the rows below any titles that a separator has split, or that span several columns."""
    usual = Counter(sum(map(bool, found)) for _number, found in rows).most_common(1)[0][0]
    for at, (_number, found) in enumerate(rows[:HEAD_ROWS]):
        texts = [str(cell) for cell in found if cell]
        is_title = all(
            has_words(text) or is_figure(text) or not has_substance(text) for text in texts
        )
        if len(texts) == usual or not is_title:
            return rows[at:]
    return rows


def _ignored(table: Table) -> set[int]:
    titles = table.section.titles
    return {at for name in table.choices.ignored for at in columns.positions_of(name, titles)}


def _unnamed(table: Table) -> list[int]:
    return [at for at in table.unread() if not names_codes(table.section.titles[at])]


def _texts(rows: Sequence[Line], at: int) -> list[str]:
    return [str(found[at]) for _number, found in rows if at < len(found) and found[at]]


def _samples(table: Table, at: int) -> list[str]:
    return list(map(str, table.samples(at)))


def _repeats(texts: Sequence[str]) -> bool:
    return len(set(texts)) * 2 <= len(texts)


def _could_hold_codes(texts: Sequence[str]) -> bool:
    """Return whether a column is more than row numbers, amounts, dates, words or a few names."""
    if all(re.fullmatch("[0-9]{3,4}", text) for text in texts):  # PINs, unless they count up.
        is_count = len(texts) > 1 and int(texts[-1]) - int(texts[0]) == len(texts) - 1
        return not (is_count or _repeats(texts) or all(text.endswith("0") for text in texts))
    codes = [text for text in texts if not (is_figure(text) or is_sentence(text) or text.istitle())]
    codes += [text for text in texts if text.istitle() and re.search(r"^\S*[0-9]\S*$", text)]
    return not _repeats(texts) and len(codes) * 3 >= len(texts)


def _names_products(texts: Sequence[str], lookup: ProductLookup) -> bool:
    """Return whether a column has the shop's SKUs or names. A short number may be anything."""
    return any(lookup.named(text) for text in texts if not is_figure(text))


def _is_product_name(text: str) -> bool:
    return is_sentence(text) and len(text.split()) <= 6 and bool(re.search("[0-9]", text))


def _day(cell: Cell) -> date | None:
    """Return the day that a cell may mean, even as a spreadsheet's count of days."""
    try:
        found = cells.moment(cell, UTC, day_first=True)
    except ValueError:
        return None
    day = found.date() if isinstance(found, datetime) else found
    is_number = re.fullmatch("[0-9]{5}([.,][0-9]+)?|[0-9]{9,}", str(cell))
    return (
        None
        if day and is_number and not (len(str(cell)) == 5 and 2020 <= day.year <= 2040)
        else day
    )


def _are_dates(samples: Sequence[Cell]) -> bool:
    dated = [cell for cell in samples if re.search("[0-9]", str(cell))]
    days = (day for cell in dated if (day := _day(cell)) and 2000 <= day.year < 2200)
    return sum(1 for _day in days) * 2 > len(dated)


def _are_days_to_come(texts: Sequence[str]) -> bool:
    """Return whether a column has only dates in the future, which can only be the expiry."""
    today = date.today()  # noqa: DTZ011 (a day more or less changes nothing)
    return all(is_figure(text) and (_day(text) or today) > today for text in texts)
