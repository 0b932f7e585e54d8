"""Reads facts from PayTR's status query, the only source for refunds made in its panel."""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, PlainValidator, ValidationError

from providers.facts import PaymentFact
from providers.fields import Currency, Text
from providers.gateway import is_our_refund_id


def _major_units(value: object) -> Decimal:
    """Parse an amount, which PayTR writes both as `10,8` and as `9.76`.

    Grouping is read only where it cannot be a fraction.
    """
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,3}((\.[0-9]{3})+,|(,[0-9]{3})+\.)[0-9]{1,2}", text):
        text = re.sub("[.,](?=[0-9]{3})", "", text)
    if not re.fullmatch("[0-9]{1,12}([.,][0-9]{1,2})?", text):
        raise ValueError("must be an amount, such as 10,8 or 9.76")
    return Decimal(text.replace(",", "."))


MajorUnits = Annotated[Decimal, PlainValidator(_major_units)]


def reference_no(our_id: str) -> str:
    """Return our id in the form that PayTR takes: only letters and digits."""
    return our_id.replace("_", "")


def refund_fact(merchant_oid: str, refund_id: str, amount: Decimal) -> PaymentFact:
    """Return a refund's fact. PayTR gives a refund no id, so one that we asked for has ours."""
    return PaymentFact(
        key=f"{merchant_oid}:refund:{refund_id}",
        type="payment.refunded",
        transaction_id=merchant_oid,
        amount=amount,
        refund_id=refund_id,
        refund_reference=refund_id if is_our_refund_id(refund_id) else None,
    )


def _major_units_if_readable(value: object) -> Decimal | None:
    with suppress(ValueError):
        return _major_units(value)
    return None


class Return(BaseModel):
    return_amount: Annotated[Decimal | None, PlainValidator(_major_units_if_readable)] = None
    """None if it is missing or unreadable. No other field is read for it, as its unit is unsure."""
    reference_no: Text = ""

    @property
    def our_id(self) -> str | None:
        ours = re.fullmatch("ref([0-9a-f]{1,61})", self.reference_no)
        return f"ref_{ours[1]}" if ours else None

    @property
    def may_be_ours(self) -> bool:
        """Return whether the reference is missing. An empty one shows that it is not ours."""
        return "reference_no" not in self.model_fields_set


def _returns(listed: object) -> list[Return]:
    """Read each return by itself, so that an odd one hides neither the payment nor the others."""
    returns = []
    for entry in listed if isinstance(listed, list) else [listed] if listed else []:
        try:
            returns.append(Return.model_validate(entry))
        except ValidationError:
            returns.append(Return())
    return returns


class Status(BaseModel):
    payment_total: MajorUnits
    currency: Annotated[Currency, BeforeValidator(lambda code: "TRY" if code == "TL" else code)]
    test_mode: Text = ""
    returns: Annotated[list[Return], BeforeValidator(_returns)] = []

    def facts(self, merchant_oid: str, order: str) -> list[PaymentFact]:
        success = PaymentFact(
            # Not the notification's key: that has no currency, and may count a surcharge otherwise.
            key=f"{merchant_oid}:success:queried",
            type="payment.succeeded",
            transaction_id=merchant_oid,
            order=order,
            amount=self.payment_total,
            may_include_surcharge=True,
            currency=self.currency,
            live=False if self.test_mode == "1" else None,
        )
        return [success, *self._refunds(merchant_oid)]

    def _refunds(self, merchant_oid: str) -> list[PaymentFact]:
        """Return the facts of the listed refunds.

        Those from the panel are named by amount and count, which do not depend on the list's order.
        """
        facts = []
        seen = Counter[str]()
        for listed in self.returns:
            if listed.may_be_ours or listed.return_amount is None:
                continue
            name = listed.our_id or f"panel:{listed.return_amount:.2f}"
            seen[name] += 1
            # Should PayTR ever make one of ours twice, the second counts too.
            refund_id = name if listed.our_id and seen[name] == 1 else f"{seen[name]}:{name}"
            facts.append(refund_fact(merchant_oid, refund_id, listed.return_amount))
        if any(listed.may_be_ours and listed.return_amount for listed in self.returns):
            # A running total is never added to single refunds, so ours cannot count twice.
            total = sum(filter(None, (listed.return_amount for listed in self.returns)), Decimal())
            whole = refund_fact(merchant_oid, f"total:{total:.2f}", total)
            facts.append(whole.model_copy(update={"refund_id": None}))
        return facts
