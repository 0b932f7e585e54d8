"""The page around a provider's own payment form."""

from flask import Response, abort, render_template, request
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import done, lets_in_a_frame
from blueprints.pages.areas import ANYONE, storefront
from services.checkout import framed_pages


@storefront.page("/pay/<reference>", ANYONE, always_open=True)
def framed_payment(reference: str) -> ResponseReturnValue:
    """Its address is enough, as a provider's own would be: an API order's buyer has no cookie.

    It leaves by itself once the result is known, so the frame need not take the buyer back.
    """
    page = framed_pages.find(reference) or abort(404)
    if "HX-Request" in request.headers:
        return Response(status=204, headers={} if page.is_open else {"HX-Refresh": "true"})
    if not page.is_open:
        return done(None, page.return_url)
    lets_in_a_frame(page.frame_url)
    return render_template("storefront/framed_payment.html", page=page)
