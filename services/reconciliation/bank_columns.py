"""Lists the names that banks give to a statement's columns, and the words that their cells have."""

import re

from services.common.i18n import lazy
from services.tables import currencies
from services.tables.columns import Column, in_order

BOOKING_DAYS = """bookingdate dataksiegowania datarozliczenia dataksieg postingdate completeddate
    datazrealizowania"""
"""The columns that stay empty until the bank has booked a transfer."""

COLUMNS = {
    "day": Column(
        in_order(
            f"""{BOOKING_DAYS} date tarih islemtarihi tarihsaat islemtarihisaati data dataoperacji
            datatransakcji transactiondate datawaluty valor valortarihi valuedate"""
        ),
        required="identity",
        label=lazy("Booked on"),
        first_wins=True,
    ),
    "reference": Column(
        in_order(
            """bankreference banksreference bankreferansi bankareferansno transactionid
            transactionreference transactionnumber transactionno identyfikatortransakcji
            identyfikatoroperacji idtransakcji idoperacji nrtransakcji numertransakcji
            numerreferencyjny nrreferencyjny referencjebanku referencjabanku dekontno
            dekontnumarasi fisdekontno islemreferansno islemreferansi referansno referansnumarasi
            islemno islemnumarasi fisno numeroperacji nroperacji referencenumber referenceno refno
            nrref referans referencje referencja reference ref"""
        ),
        required="identity",
        label=lazy("Bank's reference"),
    ),
    "amount": Column(
        in_order(
            """kwotawwalucierachunku amount kwota kwotatransakcji kwotaoperacji kwotaprzelewu tutar
            islemtutari tutari miktar transactionamount"""
        ),
        required="money",
        label=lazy("Amount"),
        is_money=True,
        once=True,
    ),
    "credit": Column(
        in_order(
            """credit credits creditamount moneyin paidin uznania uznanie kwotauznania wplywy wplyw
            ma kwotama alacak alacaktutari yatan yatantutar giris gelentutar"""
        ),
        required="money",
        label=lazy("Money in, if separate"),
        is_money=True,
        once=True,
    ),
    "debit": Column(
        in_order(
            """debit debits debitamount moneyout paidout obciazenia obciazenie kwotaobciazenia
            wydatki wyplywy wn winien kwotawn borc borctutari cekilen cekilentutar cikis
            gidentutar"""
        ),
        label=lazy("Money out, if separate"),
        is_money=True,
        once=True,
    ),
    "direction": Column(
        in_order(
            """debitcredit creditdebit drcr dc cd direction borcalacak alacakborc ba islemyonu yon
            wnma strona stronaoperacji obciazenieuznanie uznanieobciazenie kierunek"""
        ),
        label=lazy("Debit or credit mark"),
    ),
    "currency": Column(in_order(currencies.LABELS), label=lazy("Currency")),
    "status": Column(
        """status state transactionstatus statustransakcji statusoperacji statusprzelewu durum
        durumu islemdurumu | stan stantransakcji stanoperacji result sonuc islemsonucu wynik""",
        label=lazy("Status"),
    ),
    "title": Column(
        in_order(
            """title tytul tytulem tytulprzelewu tytuloperacji tytultransakcji tytulplatnosci
            aciklama islemaciklamasi description opis opistransakcji opisoperacji szczegoly
            szczegolytransakcji details narrative"""
        ),
        label=lazy("Transfer title"),
        first_wins=True,
    ),
    "payer": Column(
        """nadawca nazwanadawcy danenadawcy nadawcaodbiorca odbiorcanadawca odbiorcazleceniodawca
        zleceniodawca danekontrahenta kontrahent nazwakontrahenta gonderen gonderenadi gonderici
        karsitaraf payer payername sender sendername counterparty""",
        label=lazy("Sender"),
        first_wins=True,
    ),
    "balance": Column(
        """saldopooperacji saldopotransakcji saldo saldoksiegowe bakiye islemsonrasibakiye
        guncelbakiye kalanbakiye yenibakiye balance runningbalance""",
        label=lazy("Balance"),
        is_money=True,
        first_wins=True,
    ),
}

# These match a whole cell, as `columns.key` gives it.
CAME = re.compile("c|cr|crdt|credit|in|a|alacak|gelen|giris|ma|u|uznanie|wplyw")
WENT = re.compile("d|dr|dbit|debit|out|b|borc|giden|cikis|wn|o|obciazenie|wydatek")
OUTGOING_KIND = re.compile(
    r"(przelew\w*)?wychodzac[ya]|przelewz(rachunku|konta)|obciazenie|debit|borc"
    r"|giden(eft|fast|havale|transfer)?|outgoing(transfer|payment)?"
)
_SUBJECT = "(?:transakcja|operacja|przelew|islem|transaction|payment|transfer)?"
BOOKED = re.compile(
    _SUBJECT + "(book(ed)?|posted|completed?|settled|cleared|executed|processed|done|ok|success"
    "(ful)?|succeeded|received|credited|(zaksiegowan|zrealizowan|wykonan|rozliczon|zakonczon)[aeoy]"
    "|basarili|tamamlandi|gerceklesti|gerceklesen|gerceklesmis|muhasebelesti|onaylandi)"
)
PENDING = re.compile(
    _SUBJECT + "(pending|pdng|processing|inprogress|scheduled|onhold|unbooked|notbooked"
    "|oczekuj(e|ac[aey])(na[a-z]+)?|w(trakcie|trakcierealizacji|realizacji|toku|rozliczeniu)"
    "|blokad[ay](srodkow)?|(nierozliczon|niezaksiegowan|zaplanowan|wstrzyman|zablokowan)[aeoy]"
    "|beklemede|(onay)?bekliyor|bekleyen|isleniyor|provizyon(da)?|blokeli|ileritarihli)"
)
FAILED = re.compile(
    _SUBJECT + "(rejected|rjct|declined|failed|unsuccessful|cancell?ed|reversed|reverted|returned"
    "|(odrzucon|anulowan|niezrealizowan|niewykonan|nieudan|wycofan|cofniet|zwrocon|odwolan)[aeoy]"
    "|red|ret|reddedil(di|en)|basarisiz|iptal(edildi)?|iadeedildi|gerceklesmedi|hatali)"
)

# These are searched for in a row's folded text.
UNSETTLED = re.compile(r"\btransakcja nierozliczona\b")
REVERSAL = re.compile(
    r"\b(zwrot|storno|stornowanie|wycofanie|anulowanie|korekta|iade(si)?|iptal(i)?|ters kayit"
    r"|reversal|reversed|return(ed)?|refund|recall|rejected|cancell?ed|reddedil(di|en)"
    r"|failed|declined|basarisiz|(odrzucon|anulowan|zwrocon|nieudan|wycofan)[aeoy])\b"
)
UNDOING = re.compile(r"\b(storno|stornowanie|wycofanie|ters kayit|reversal|reversed|recall)\b")
"""The words by which a bank undoes an entry of its own, which no ordinary refund has."""
SUMMARY = re.compile(r"\b(saldo|bakiye|devir|balance|razem|suma|toplam|total)\b")
