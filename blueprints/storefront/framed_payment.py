"""Serves the page that frames a provider's own payment form."""

from flask import Response, abort, render_template, request
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import allow_frame, done
from blueprints.pages.areas import ANYONE, storefront
from services.checkout import framed_pages


@storefront.page("/pay/<reference>", ANYONE, always_open=True)
def framed_payment(reference: str) -> ResponseReturnValue:
    """Show the provider's form in a frame, and leave once the payment's result is known.

    So the frame need not take the buyer back. As at a provider's own page, knowing the URL is
    enough to open it, since an API order's buyer has no cookie.
    """
    page = framed_pages.find(reference) or abort(404)
    if "HX-Request" in request.headers:
        return Response(status=204, headers={} if page.is_open else {"HX-Refresh": "true"})
    if not page.is_open:
        return done(None, page.return_url)
    allow_frame(page.frame_url)
    return render_template("storefront/framed_payment.html", page=page)
