"""Presents the result of a statement's check: its sums, its lines in words, and a CSV file."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from models import query
from services.common import formats, shop_settings
from services.common.i18n import _, lazy, ngettext
from services.common.money import ZERO
from services.tables import exports
from tenants.scope import current_tenant

BATCH = 5000

COMPARED = {
    "matched": lazy("Matched"),
    "missing_here": lazy("Missing here"),
    "missing_there": lazy("Missing there"),
    "differs": lazy("Amounts differ"),
}
VERDICTS = COMPARED | {"unreadable": lazy("Unreadable"), "left_out": lazy("Left out")}
ALARMS = {
    "codes_owed": lazy("Paid, but codes are missing"),
    "money_back": lazy("Codes are out, and money went back"),
    "codes_unpaid": lazy("Codes are out, and the provider shows no money"),
}
_REMARKS = {
    "edge": lazy("It is near the period's edge, and may be on the statement before or after."),
    "listed_as_failed": lazy("The statement lists it as failed or pending."),
    "listed_as_unreadable": lazy("Its row could not be read."),
    "in_review": lazy("Its order waits in review, so the codes are held back."),
    "failed": lazy("Failed or pending."),
    "other": lazy("A fee, a payout, a total or a heading."),
}

_LINES = "SELECT * FROM statement_lines WHERE statement_id = :id"
WITH_VERDICT = f"{_LINES} AND verdict = :verdict ORDER BY position"
WITH_ALARM = f"{_LINES} AND alarm IS NOT NULL ORDER BY position"


@dataclass(frozen=True)
class Sums:
    """The totals of a group of lines, in the shop's currency and net of what went back."""

    lines: int = 0
    rows: int = 0
    stated: Decimal = ZERO
    posted: Decimal = ZERO
    foreign: int = 0
    alarms: int = 0
    known: int = 0
    """Rows that name a payment, an order or a top-up of ours."""


def sums(statement_id: str) -> dict[str, Sums]:
    """Return the totals by verdict. The key `compared` adds up the four verdicts with two sides."""
    found = query.rows(
        """
        SELECT verdict, count(*), CAST(sum(rows) AS bigint),
               coalesce(sum(stated) FILTER (WHERE currency IS NULL), 0), coalesce(sum(posted), 0),
               count(currency), count(alarm),
               count(coalesce(payment_id, order_id, top_up_id)) FILTER (WHERE rows > 0)
        FROM statement_lines WHERE statement_id = :id GROUP BY verdict
        """,
        id=statement_id,
    )
    totals = {verdict: figures for verdict, *figures in found}
    compared = zip(*(totals[verdict] for verdict in COMPARED if verdict in totals), strict=True)
    totals["compared"] = [sum(figures) for figures in compared]
    return {verdict: Sums(*totals.get(verdict, ())) for verdict in (*VERDICTS, "compared")}


def remark(line: Any) -> str:
    if line.remark == "surcharge":
        extra = formats.money(abs(line.stated - line.posted))
        return _("The provider's surcharge of %(amount)s is not credited.", amount=extra)
    if line.remark in _REMARKS:
        return str(_REMARKS[line.remark])
    if line.rows > 1:
        return ngettext("It is listed in %(num)s row.", "It is listed in %(num)s rows.", line.rows)
    return _("It is in another currency.") if line.currency else ""


def as_csv(statement_id: str) -> Iterator[bytes]:
    tenant, zone = current_tenant(), shop_settings.time_zone()
    header = [
        *(_("Result"), _("Type"), _("Row"), "ID", _("Date") + f" ({zone.key})"),
        *(_("Provider's statement"), _("Currency"), _("Ledger") + f" ({tenant.currency})"),
        *(_("Codes delivered"), _("Codes ordered"), _("Order or top-up"), _("Payment")),
        *(_("Warning"), _("Remark"), _("In the file")),
    ]

    def read(place: tuple[int, int] | None) -> tuple[exports.Rows, tuple[int, int] | None]:
        """Read the batch after `place`, which is a verdict's index and a position in its lines."""
        nth, after = place or (0, 0)
        batch = query.rows(
            f"""{_LINES} AND verdict = :verdict AND position > :after
            ORDER BY position LIMIT {BATCH}""",
            id=statement_id,
            verdict=list(VERDICTS)[nth],
            after=after,
        )
        if batch:
            return [_row(line) for line in batch], (nth, batch[-1].position)
        return [], (nth + 1, 0) if nth + 1 < len(VERDICTS) else None

    return exports.spreadsheet_csv(exports.Table("result", header, exports.in_batches(read, zone)))


def _row(line: Any) -> list[object]:
    return [
        str(VERDICTS[line.verdict]),
        line.side and (_("Payment") if line.side == "payment" else _("Refund")),
        *(line.first_row, line.reference, line.happened_at, line.stated),
        None if line.stated is None else line.currency or current_tenant().currency,
        *(line.posted, line.codes_delivered, line.codes_ordered),
        *(line.order_id or line.top_up_id, line.payment_id),
        line.alarm and str(ALARMS[line.alarm]),
        remark(line),
        line.detail,
    ]
