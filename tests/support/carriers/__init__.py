"""Providers of SMS on loopback. Each checks a request as the real one would."""

from tests.support.carriers.netgsm import NetgsmCarrier
from tests.support.carriers.smsapi import SmsapiCarrier
from tests.support.carriers.standard import StandardCarrier
from tests.support.carriers.telnyx import TelnyxCarrier
from tests.support.carriers.twilio import TwilioCarrier

CARRIERS = {
    stand_in.provider: stand_in
    for stand_in in (StandardCarrier, TwilioCarrier, TelnyxCarrier, NetgsmCarrier, SmsapiCarrier)
}
