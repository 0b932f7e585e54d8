"""Defines the interfaces of payment providers whose webhooks count only after a call back."""

from abc import abstractmethod

from providers.adapter import Call, CallFailed
from providers.facts import PaymentFact
from providers.gateway import Gateway, Purchase


class NotConfirmed(CallFailed):
    """The provider answered, and its answer contradicts the notification or our checkout."""


class ConfirmingGateway(Gateway):
    """A gateway whose facts, read or queried, need confirming if they have `to_confirm` set."""

    @abstractmethod
    def confirm(self, fact: PaymentFact, purchase: Purchase, call: Call) -> PaymentFact | str:
        """Return what is true of the fact's transaction, or a sentence on why it moves nothing.

        `purchase.reference` is the fact's `to_confirm`. It may be called again for the same fact,
        even at the same time. A NotConfirmed is final, as is a CallRefused that asks for no pause;
        any other CallFailed is retried.
        """


class FetchingGateway(Gateway):
    """A provider whose notification may only name what has changed.

    Such a fact has `to_confirm` set, and until it is fetched its other fields are placeholders.
    """

    @abstractmethod
    def fetch(self, fact: PaymentFact, call: Call) -> list[PaymentFact]:
        """Return what the provider now says of the named object, the likeliest new fact first.

        It may be called again for the same fact. Its failures count as those of `confirm` do.
        """
