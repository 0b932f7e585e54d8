"""`/console`, for a tenant's staff. Each module below adds its pages to the one area."""

from blueprints.console import (  # noqa: F401
    activity,
    api_keys,
    attempts,
    brand,
    connection_settings,
    connections,
    contacts,
    coupons,
    customers,
    dashboard,
    destinations,
    disputes,
    domains,
    events,
    inbox,
    inbox_care,
    inbox_replies,
    inbox_triage,
    incidents,
    mail_settings,
    mailbox,
    orders,
    payments,
    prices,
    products,
    reviews,
    settings,
    sms,
    sms_corridors,
    sms_handset,
    sms_names,
    sms_numbers,
    sms_replies,
    sms_settings,
    staff,
    stock,
    stock_import,
    tiers,
    transfer_statements,
    transfers,
)
from blueprints.pages import sign_in
from blueprints.pages.areas import console

sign_in.add_to(console)
blueprint = console.blueprint
