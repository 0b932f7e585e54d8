"""Registers the filters and globals that every template can use."""

import hashlib
import secrets
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Flask, current_app, g, request, url_for
from jinja2 import StrictUndefined

from blueprints.pages.areas import PAGES
from blueprints.pages.sign_in import can_give_a_link
from blueprints.pages.visitors import visitor
from services.accounts import users
from services.catalogue import product_fields
from services.common import formats, i18n, money, phrases, restore_hold, shop_settings
from services.finance import event_labels
from services.fulfilment import line_progress
from services.gate import attempts
from services.orders import order_links
from services.sms import corridors, sms_labels
from services.tenancy import going_live
from tenants.scope import current_tenant


def init_app(app: Flask) -> None:
    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = 365 * 24 * 3600  # `asset` names the version.
    jinja = app.jinja_env
    jinja.undefined, jinja.trim_blocks, jinja.lstrip_blocks = StrictUndefined, True, True
    # Jinja's own ChainMap lets a global be added late, and slows every import of a macro.
    jinja.make_globals = lambda d: {**jinja.globals, **(d or {})}  # type: ignore[method-assign]
    jinja.add_extension("jinja2.ext.i18n")
    jinja.install_gettext_callables(  # type: ignore[attr-defined]
        lambda message: i18n.translations().gettext(message),
        lambda one, many, count: i18n.translations().ngettext(one, many, count),
        newstyle=True,
    )
    jinja.filters.update(
        money=formats.money,
        rough=lambda amount: formats.money(money.rounded(Decimal(amount))),
        number=formats.number,
        percent=formats.percent,
        day=formats.day,
        file_size=formats.file_size,
        moment=_moment,
        utc=lambda when: f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC",
        lapse=event_labels.lapse,
        short=order_links.number,
        told=phrases.translated,
        place=corridors.place,
        role=users.role_name,
        why_emptied=attempts.why_emptied,
    )
    jinja.globals.update(
        LANGUAGES=i18n.LANGUAGES,
        language=i18n.current_language,
        tenant=current_tenant,
        visitor=visitor,
        restored_to=restore_hold.restored_to,
        live_shop_url=going_live.live_shop_url,
        awaits_opening=going_live.awaits_opening,
        event_words=event_labels,
        sms_words=sms_labels,
        form_token=lambda: secrets.token_urlsafe(16),
        url_for=_url_for,
        asset=_asset,
        may=_may,
        can_give_a_link=can_give_a_link,
        here=_here,
        recipients=line_progress.recipients,
        described_fields=product_fields.describe,
        labelled_fields=product_fields.labelled,
    )


def _moment(when: datetime, seconds: bool = False) -> str:
    return formats.moment(when, shop_settings.time_zone(), seconds=seconds)


def _url_for(endpoint: str, **values: Any) -> str:
    """Do as `url_for` does. An address with no variable part is built once."""
    if values:
        return url_for(endpoint, **values)
    return _fixed_url(f"{request.blueprint}{endpoint}" if endpoint[0] == "." else endpoint)


_fixed_url = cache(url_for)


@cache
def _asset(name: str) -> str:
    content = Path(str(current_app.static_folder), name).read_bytes()
    return url_for("static", filename=name, v=hashlib.sha256(content).hexdigest()[:10])


def _may(endpoint: str) -> bool:
    return endpoint in PAGES and PAGES[endpoint].allows(g.user)


def _here(**changes: object) -> str:
    """Return this page's URL with these query parameters changed.

    The response to a POST may have no URL to go back to, so there the area's home is used.
    """
    is_page = request.method == "GET" and request.url_rule
    parameters = {**request.args.to_dict(), **changes} if is_page else changes
    query = urlencode(
        {name: value for name, value in parameters.items() if value not in (None, "")}
    )
    return f"?{query}" if is_page else f"{g.area.prefix or '/'}?{query}"
