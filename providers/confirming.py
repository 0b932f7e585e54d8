"""The interface of a payment provider whose notification counts only after a call back."""

from abc import abstractmethod

from providers.adapter import Call, CallFailed
from providers.facts import PaymentFact
from providers.gateway import Gateway, Purchase


class NotConfirmed(CallFailed):
    """The provider answered, and its answer contradicts the notification or our checkout."""


class ConfirmingGateway(Gateway):
    """Facts that it reads or finds may have `to_confirm` set."""

    @abstractmethod
    def confirm(self, fact: PaymentFact, purchase: Purchase, call: Call) -> PaymentFact | str:
        """What is true of the fact's transaction, or a sentence on why it moves nothing.

        `purchase.reference` is the fact's `to_confirm`. It may be called again for the same fact,
        even at the same time. A NotConfirmed or a CallRefused is firm; any other CallFailed is
        waited out.
        """
