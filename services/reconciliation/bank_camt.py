"""Reads a bank statement in ISO 20022's CAMT.053 format, or a CAMT.052 or CAMT.054 report."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from lxml import etree

from services.common.i18n import _
from services.common.refusals import Invalid
from services.finance.look_alikes import Marks
from services.reconciliation.bank_entries import Entry, accounts_in, number_in, one_line
from services.tables.table_choices import BadRow
from tenants.scope import current_tenant

SIGNATURE = re.compile(r"<(\w+:)?BkToCstmr(Stmt|AcctRpt|DbtCdtNtfctn)\b")

Element = Any


def entries_of(data: bytes) -> list[Entry]:
    """Return the entries, numbered from 1. Each transfer of a batch is an entry."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(data.lstrip(b" \r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise BadRow(error.lineno or 1, _("the XML is damaged or cut short.")) from None
    if root.getroottree().docinfo.doctype:
        raise Invalid(_("The XML has a DOCTYPE, which no bank's statement has."))
    entries: list[Entry] = []
    for part, statement in enumerate(root.iter("{*}Stmt", "{*}Rpt", "{*}Ntfctn")):
        account = accounts_in(_texts(statement, "Acct/Id/IBAN", "Acct/Id/Othr/Id"))
        currency, balance = _text(statement, "Acct/Ccy"), _opening_balance(statement)
        for element in _all(statement, "Ntry"):
            for entry in _transfers(element, currency):
                entry.row, entry.part = len(entries) + 1, part
                entry.marks = entry.marks._replace(account=account)
                if balance is not None and entry.status == "booked":
                    entry.balance = balance = balance + entry.amount
                entries.append(entry)
    return entries


def _opening_balance(statement: Element) -> Decimal | None:
    for balance in _all(statement, "Bal"):
        if _text(balance, "Tp/CdOrPrtry/Cd") in ("OPBD", "PRCD"):
            return _money(balance, "Amt")[0] * (-1 if _text(balance, "CdtDbtInd") == "DBIT" else 1)
    return None


def _all(element: Element, path: str) -> list[Element]:
    """Find elements in any namespace, since each version of the format has its own."""
    return list(element.iterfind("/".join("{*}" + name for name in path.split("/"))))


def _texts(element: Element, *paths: str) -> list[str]:
    return [text for path in paths for e in _all(element, path) if (text := (e.text or "").strip())]


def _text(element: Element, *paths: str) -> str:
    return next(iter(_texts(element, *paths)), "")


def _money(element: Element, *paths: str) -> tuple[Decimal, str]:
    """Return the first of these amounts and its currency, or zero if it is missing or malformed."""
    for found in (found for path in paths for found in _all(element, path)):
        if re.fullmatch(r"[0-9]{0,12}(\.[0-9]{1,5})?", text := (found.text or "").strip() or "x"):
            return Decimal(text), found.get("Ccy", "")[:3].upper()
    return Decimal(0), ""


def _transfers(element: Element, account_currency: str) -> Iterator[Entry]:
    whole = _entry(element, account_currency)
    details = _all(element, "NtryDtls/TxDtls")
    if len(details) < 2 and _text(element, "NtryDtls/Btch/NbOfTxs") in ("", "1"):
        yield _with_details(whole, details[0]) if details else whole
        return
    shares = [_money(each, "Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/InstdAmt/Amt") for each in details]
    sides = {side for each in details for side in _texts(each, "CdtDbtInd")}
    if (
        all(amount and currency == whole.currency for amount, currency in shares)
        and sum(amount for amount, _currency in shares) == whole.amount
        and sides <= {"CRDT"}
    ):
        for each, (amount, _currency) in zip(details, shares, strict=True):
            yield _with_details(replace(whole, amount=amount, number="", text="", doubts=[]), each)
        return
    if whole.is_incoming:
        whole.error = _("It is a batch, and the file does not give each transfer's amount.")
    yield whole


def _entry(element: Element, account_currency: str) -> Entry:
    note, ours = one_line(_texts(element, "AddtlNtryInf")), current_tenant().currency
    entry = Entry(0, note, note, number=number_in(_text(element, "AcctSvcrRef")))
    entry.is_reversal = _text(element, "RvslInd").lower() in ("true", "1")
    entry.amount, currency = _money(element, "Amt")
    codes = [code for code in (currency, account_currency[:3].upper()) if code]
    entry.currency = next((code for code in codes if code != ours), ours)
    if (status := _text(element, "Sts/Cd", "Sts/Prtry", "Sts")) != "BOOK":
        entry.status, entry.status_text = "pending", status[:60]
    if day := _text(element, "BookgDt/Dt", "BookgDt/DtTm", "ValDt/Dt", "ValDt/DtTm"):
        try:
            entry.day = date.fromisoformat(day[:10])
        except ValueError:
            entry.day_error = _("“%(text)s” is not a date.", text=day[:60])
    side = _text(element, "CdtDbtInd")
    if not (entry.amount and codes and status and side in ("CRDT", "DBIT")):
        entry.error = _("It lacks a valid amount, currency, status, or debit or credit mark.")
    entry.amount *= -1 if side == "DBIT" else 1
    return entry


def _with_details(entry: Entry, details: Element) -> Entry:
    said = _texts(details, "RmtInf/Ustrd", "RmtInf/Strd/CdtrRefInf/Ref", "RmtInf/Strd/AddtlRmtInf")
    notes = _texts(details, "AddtlTxInf")
    party = "RltdPties/Dbtr" if entry.amount > 0 else "RltdPties/Cdtr"
    entry.title = one_line(said or notes) or entry.title
    entry.payer = one_line(_texts(details, f"{party}/Nm", f"{party}/Pty/Nm"))
    entry.text = one_line(
        [entry.payer, *said, *notes, *_texts(details, "Refs/EndToEndId"), entry.text]
    )
    accounts = _texts(details, f"{party}Acct/Id/IBAN", f"{party}Acct/Id/Othr/Id")
    entry.marks = Marks(payer=accounts_in(accounts))
    entry.number = entry.number or number_in(_text(details, "Refs/AcctSvcrRef"))
    entry.is_reversal |= bool(_all(details, "RtrInf"))
    return entry
