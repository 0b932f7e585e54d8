"""Recognises providers' names for a statement's columns, and for its rows' types and states."""

import re
from functools import lru_cache

from providers import ADAPTERS
from providers.statement import ColumnNames
from services.tables.headers import CURRENCY_NAMES, Vocabulary, key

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
            bruttutar odemetutari""",
        200: "odenentutar tahsilattutari totalamount toplamtutar wartosc",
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
            statustransakcji statusplatnosci stan""",
    },
    "moment": {
        100: """created createddate createdat transactiondate dateoftransaction paymentdate paidat
            dateutc date datetime dateandtime islemtarihi odemetarihi tarih tarihsaat
            dataplatnosci datawplaty dataprzyjecia przyjecie datatransakcji dataoperacji data
            dataiczas datautworzenia timestamp""",
    },
    "currency": {100: f"{CURRENCY_NAMES} transactioncurrency"},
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


VOCABULARY = Vocabulary(merged_names())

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
    "failed": r"""fail.*|cancell?ed|void.*|declined|rejected|blocked|expired|error|incomplete|unpaid
        |uncaptured|abandoned|pending.*|waiting.*|processing|requires.*|new|init.*|nopayment
        |basarisiz.*|hata.*|red.*|iptal.*|.*bekl[ei].*|odenmedi|tamamlanmadi|anulowan.|odrzucon.
        |oczekuj.*|nieudan.|bledn.|blad|now[ay]|rozpoczet.|brakwplaty|nieoplacon.|wtrakcie.*
        |doweryfikacji|doodbioru|wygasl.""",
    "refunded": "refunded|fullyrefunded|returned|iadeedildi|zwrocon.",
    "paid": r"""paid|succe.*|completed?|captured|settled|approved|available|ok|done|partial.*
        |disput.*|basarili|odendi|onaylandi|tamamlandi|kismi.*|zakonczon.|dokonan.|oplacon.
        |zrealizowan.|zaksiegowan.|odebran.|potwierdzon.|wykonan.|czesciow.*""",
}
_A_LABEL = re.compile("[^0-9]{3,20}")
_TOTAL = re.compile(r"(grand|sub|genel|ara)?(totals?|sum|toplam|razem|suma|lacznie|podsumowanie)")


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
    return _first_that_fits(_STATES, word)


def is_a_total(text: str) -> bool:
    return bool(_A_LABEL.fullmatch(text) and _TOTAL.fullmatch(key(text)))


def is_won_or_inquiry(dispute_status: str) -> bool:
    """Say whether a dispute was won or is only an inquiry, so that the shop keeps the money."""
    return key(dispute_status).startswith(("won", "warning"))
