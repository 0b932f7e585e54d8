"""Holds the console's pages for the shop's settings."""

from blueprints.console.settings import alerts, api_keys, brand, domains, mail_settings, shop, staff  # noqa: F401
