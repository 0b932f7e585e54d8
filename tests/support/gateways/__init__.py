"""Payment providers on loopback: their APIs, their pay pages, and the notifications they send."""

from tests.support.gateways.base import BUYER, Gateway
from tests.support.gateways.iyzico import IyzicoStandIn
from tests.support.gateways.paytr import PayTRStandIn
from tests.support.gateways.payu import PayUStandIn
from tests.support.gateways.przelewy24 import Przelewy24StandIn
from tests.support.gateways.stripe import StripeStandIn

__all__ = [
    "BUYER",
    "GATEWAYS",
    "Gateway",
    "IyzicoStandIn",
    "PayTRStandIn",
    "PayUStandIn",
    "Przelewy24StandIn",
    "StripeStandIn",
]

GATEWAYS = {
    stand_in.provider: stand_in
    for stand_in in (StripeStandIn, PayTRStandIn, IyzicoStandIn, PayUStandIn, Przelewy24StandIn)
}
