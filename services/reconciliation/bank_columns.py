"""Lists the names that banks give to a statement's columns."""

from services.tables.headers import CURRENCY_NAMES, Vocabulary

_NAMES = {
    "reference": """bankreference banksreference bankreferansi bankareferansno transactionid
        transactionreference transactionnumber transactionno identyfikatortransakcji
        identyfikatoroperacji idtransakcji idoperacji nrtransakcji numertransakcji numerreferencyjny
        nrreferencyjny referencjebanku referencjabanku dekontno dekontnumarasi fisdekontno
        islemreferansno islemreferansi referansno referansnumarasi islemno islemnumarasi fisno
        numeroperacji nroperacji referencenumber referenceno refno nrref referans referencje
        referencja reference ref""",
    "amount": """kwotawwalucierachunku amount kwota kwotatransakcji kwotaoperacji kwotaprzelewu
        tutar islemtutari tutari miktar transactionamount""",
    "credit": """credit credits creditamount moneyin paidin uznania uznanie kwotauznania wplywy
        wplyw ma kwotama alacak alacaktutari yatan yatantutar giris gelentutar""",
    "debit": """debit debits debitamount moneyout paidout obciazenia obciazenie kwotaobciazenia
        wydatki wyplywy wn winien kwotawn borc borctutari cekilen cekilentutar cikis gidentutar""",
    "direction": """debitcredit creditdebit drcr dc cd direction borcalacak alacakborc ba islemyonu
        yon wnma strona stronaoperacji obciazenieuznanie uznanieobciazenie kierunek""",
    "title": """title tytul tytulem tytulprzelewu tytuloperacji tytultransakcji tytulplatnosci
        aciklama islemaciklamasi description opis opistransakcji opisoperacji szczegoly
        szczegolytransakcji details narrative""",
    "day": """bookingdate dataksiegowania date tarih islemtarihi tarihsaat islemtarihisaati data
        dataoperacji datatransakcji transactiondate datawaluty valor valortarihi valuedate""",
    "currency": CURRENCY_NAMES,
}
VOCABULARY = Vocabulary(_NAMES)
