"""Holds the console's pages for SMS."""

from blueprints.console.sms import (  # noqa: F401
    auto_replies,
    corridors,
    numbers,
    overview,
    pretend_phone,
    rules,
    sender_names,
)
