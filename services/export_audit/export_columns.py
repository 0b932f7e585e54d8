"""Names the columns of another shop's order export."""

from services.tables import currencies
from services.tables.columns import Column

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
    "currency": f"{currencies.LABELS} ordercurrency",
    "status": """orderstatus siparisdurumu statuszamowienia | status durum durumu stan
        | financialstatus paymentstatus odemedurumu islemdurumu statusplatnosci statustransakcji
        | result sonuc islemsonucu wynik""",
}
MONEY = ("price", "amount", "total")
_HOLDS = {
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
COLUMNS = {
    meaning: Column(
        names,
        required=meaning == "id",
        label=_HOLDS[meaning],
        is_money=meaning in MONEY,
        first_wins=meaning not in ("id", "code"),
        once=meaning in ("code", "amount"),
    )
    for meaning, names in _NAMES.items()
}
