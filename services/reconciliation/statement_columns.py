"""Recognises providers' names for a statement's columns, and for its rows' types and states."""

import re
from functools import lru_cache

from providers import ADAPTERS
from providers.statement import ColumnNames
from services.common.formats import folded
from services.common.i18n import lazy
from services.reconciliation import bank_columns
from services.tables import currencies
from services.tables.columns import Column, in_order, key

# A provider's own names are in `providers/<name>/statement.py`, ranked between these. A file whose
# first id is not the one that notifications carry is matched by its second, which is why either
# column may hold any kind of id.
GENERAL_NAMES: ColumnNames = {
    "transaction": {
        100: "paymentid",
        200: "odemeno odemenumarasi odemeid",
        300: """transactionid idtransakcji identyfikatortransakcji numertransakcji nrtransakcji
            idplatnosci numerplatnosci transid transactionnumber transactionno islemno
            islemnumarasi islemid txid transaction""",
        400: "id numer",
    },
    "reference": {
        100: """orderid idzamowienia identyfikatorzamowienia numerzamowienia nrzamowienia siparisno
            siparisnumarasi siparisid magazasiparisno ordernumber orderno order""",
        200: "merchantreference reference referans",
    },
    "amount": {
        100: """price siparistutari islemtutari gross grossamount amount transactionamount
            paymentamount kwota kwotatransakcji kwotabrutto kwotaoperacji kwotaplatnosci tutar
            bruttutar odemetutari amountgross tutarbrut""",
        200: "odenentutar tahsilattutari totalamount toplamtutar wartosc",
    },
    "original": {
        100: """originalamount orijinaltutar orjinaltutar kwotaoryginalna oryginalnakwota
            kwotawwalucieplatnosci kwotawwalucietransakcji""",
    },
    "original_currency": {
        100: """originalcurrency orijinalparabirimi orjinalparabirimi walutaoryginalna
            oryginalnawaluta""",
    },
    "refunded": {
        100: """amountrefunded refundedamount refunded refundamount iadetutari iadeedilentutar
            kwotazwrotu kwotazwrotow zwroconakwota zwrocono""",
    },
    "disputed": {100: "disputedamount amountdisputed"},
    "dispute": {100: "disputestatus"},
    "type": {
        100: """transactiontype operationtype typeofoperation type islemtipi islemturu hareketturu
            tip tur typoperacji rodzajoperacji typtransakcji rodzajtransakcji typ rodzaj""",
    },
    "status": {
        100: """status paymentstatus transactionstatus state durum islemdurumu odemedurumu
            durumu statustransakcji statusplatnosci statusoperacji stantransakcji stanplatnosci
            stan""",
    },
    "result": {
        100: """result paymentresult transactionresult outcome sonuc islemsonucu odemesonucu wynik
            wyniktransakcji wynikplatnosci wynikoperacji rezultat success successful issuccess
            basarili basarilimi odendimi czyoplacone""",
    },
    "moment": {
        100: """created createddate createdat transactiondate dateoftransaction paymentdate paidat
            dateutc date datetime dateandtime islemtarihi odemetarihi tarih tarihsaat
            dataplatnosci datawplaty dataprzyjecia przyjecie datatransakcji dataoperacji data
            dataiczas datautworzenia timestamp""",
    },
    "currency": {100: f"{currencies.LABELS} transactioncurrency paymentcurrency walutaplatnosci"},
    "instalments": {
        100: """installment installments instalment instalments installmentcount taksit
            taksitsayisi raty liczbarat""",
    },
}


def merged_names() -> dict[str, str]:
    """Return the general names and every provider's for each meaning, in the order of rank."""
    sources = [GENERAL_NAMES, *(adapter.statement_format.columns for adapter in ADAPTERS.values())]
    merged = {}
    for meaning in GENERAL_NAMES:
        ranked = sorted(entry for source in sources for entry in source.get(meaning, {}).items())
        merged[meaning] = " ".join(names for _rank, names in ranked)
    return merged


_NAMES = {meaning: in_order(names) for meaning, names in merged_names().items()}


def _first(meaning: str, label: str, required: str = "") -> Column:
    return Column(_NAMES[meaning], required, label, first_wins=True)


def _amount(meaning: str, label: str, required: bool = False) -> Column:
    return Column(_NAMES[meaning], required, label, is_money=True, once=True)


COLUMNS = {
    "amount": _amount("amount", lazy("Amount before fees"), required=True),
    "transaction": _first("transaction", lazy("Transaction id"), "an id"),
    "reference": _first("reference", lazy("Order id or checkout reference"), "an id"),
    "moment": _first("moment", lazy("Date")),
    "currency": _first("currency", lazy("Currency")),
    "type": _first("type", lazy("Type")),
    "direction": Column("", label=lazy("Debit or credit mark")),
    "status": _first("status", lazy("Status")),
    "result": _first("result", lazy("Result")),
    "refunded": _amount("refunded", lazy("Refunded so far")),
    "disputed": _amount("disputed", lazy("Disputed amount")),
    "dispute": _first("dispute", lazy("Dispute's status")),
    "instalments": _first("instalments", lazy("Number of instalments")),
    "original": _amount("original", lazy("Amount before conversion")),
    "original_currency": _first("original_currency", lazy("Currency before conversion")),
}

# The first match wins, so "refund fee" is a fee and "refund failure" gives the money back to us.
_TYPES = {
    "other": r""".*(fee|commission|prowizj|oplat[ay]|komisyon|ucret|kesinti|payout|wyplat
        |hakedis|reserve|rezerw|bloke|saldo|balance|bakiye).*
        |transfer.*|withdrawal|topup.*|tax|preauth""",
    "reversal": r""".*(refund|dispute|chargeback)(failure|reversal|reversed|won)|iadeiptal.*
        |(anulowanie|korekta|cofniecie)zwrotu""",
    "refund": r""".*(refund|chargeback|dispute|zwrot|iade|tersibraz|itiraz|reklamacj).*
        |(payment)?(cancel|void|reversal).*|iptal.*|anulowanie|i""",
    "adjustment": "adjustment|korekta|duzeltme",
    "payment": r"""charge|payment|sale|capture|purchase|auth|postauth|satis|s|odeme|tahsilat|wplata
        |platnosc|transakcja|transaction|sprzedaz""",
}
_STATES = {
    "failed": r""".*(fail|declin|reject|basarisiz|reddedil|olumsuz|odrzucon|nieudan|niepowodz
        |negatywn).*|cancell?ed.*|void.*|denied|refused|blocked|expired|error.*|incomplete|aborted
        |timed?out|abandoned|pending.*|a?waiting.*|processing|inprogress|requires.*|new|init.*
        |(un|not)(paid|succe|complet|captured|approved|authori|settled).*|nopayment
        |hata(?!siz).*|red(?!eem).*|ret|iptal.*|.*bekl[ei].*|basarilidegil|zamanasimi.*|vazgec.*
        |(oden|tamamlan|onaylan|alin|gerceklestiril|gercekles|tahsiledil)[ae]?m[ae]di
        |anulowan.|oczekuj.*|bledn.|blad.*|odmowa.*|now[ay]|rozpoczet.|przerwan.|porzucon.
        |nie(oplacon|zaplacon|zrealizowan|zakonczon|dokonan|wykonan|potwierdzon).|brakwplaty
        |wtrakcie.*|doweryfikacji|doodbioru|wygasl.""",
    "refunded": "refunded|fullyrefunded|returned|reversed|iadeedildi|zwrocon.",
    "paid": r"""paid|succe.*|completed?|captured|settled|approved|available|ok|done|partial.*
        |disput.*|basarili|olumlu|odendi|onaylandi|tamamlandi|kismi.*|dokonan.|[oz]a?placon.|udan.
        |zakonczon.(sukcesem|pomyslnie|pozytywnie)?|sukces|pozytywn.|zrealizowan.|zaksiegowan.
        |odebran.|potwierdzon.|wykonan.|czesciow.*""",
}
_YES_OR_NO = {"paid": "true|yes|dogru|evet|prawda|tak", "failed": "false|no|yanlis|hayir|falsz|nie"}
_SUBJECT = re.compile(r"(payment|transaction|[oö]deme|[iİ][sş]lem|p[lł]atno..|transakcja) ", re.I)
_PAYMENTS = re.compile("pay|sale|charge|transa|wplat|platnos|sprzeda|odeme|satis|tahsilat|islem")
_BOTH_KINDS = re.compile(
    r"\b(and|with(out)?|(in|ex)cl\w*|net|after|i|oraz|bez|z|ve|dahil|haric)\b"
    r"|[&+]|[a-z] ?[,/] ?[a-z]"
)
_NO_HEADING = re.compile(r"_|: *-?[0-9]+$|(?<![0-9.])[0-9]+[.,][0-9]{2}(?![0-9.])")


def _first_that_fits(patterns: dict[str, str], word: str) -> str | None:
    plain = key(word[:60])
    return next(
        (name for name, pattern in patterns.items() if re.fullmatch(pattern, plain, re.X)), None
    )


@lru_cache(maxsize=1000)
def type_of(word: str) -> str | None:
    return _first_that_fits(_TYPES, word)


@lru_cache(maxsize=1000)
def state_of(word: str) -> str | None:
    """Return the state that a word names, also after its subject, as in "Payment cancelled"."""
    return _first_that_fits(_STATES, _SUBJECT.sub("", word, count=1))


@lru_cache(maxsize=1000)
def outcome_of(word: str) -> str | None:
    """Return the state that a status or a result names, which may be a plain yes or no."""
    return state_of(word) or _first_that_fits(_YES_OR_NO, word)


def is_won_or_inquiry(dispute_status: object) -> bool:
    """Say whether a dispute was won or is only an inquiry, so that the shop keeps the money."""
    return key(str(dispute_status)).startswith(("won", "warning"))


def heads_refunds(title: str) -> bool | None:
    """Say whether a heading puts refunds below it. None is a line that names no kind of row."""
    text = folded(title[:100])
    if _NO_HEADING.search(text):
        return None
    if type_of(text) == "refund":
        return not _BOTH_KINDS.search(text)
    return False if type_of(text) or _PAYMENTS.search(text) else None


@lru_cache(maxsize=1000)
def is_debit(word: str) -> bool:
    """Say whether a cell marks money that went out: by a word, a tick or a debited amount."""
    is_ticked = key(word) == "x" or _first_that_fits(_YES_OR_NO, word) == "paid"
    return bool(is_ticked or bank_columns.WENT.fullmatch(key(word)) or re.search("[1-9]", word))
