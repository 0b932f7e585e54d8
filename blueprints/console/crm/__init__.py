"""Holds the console's pages for contacts and outside CRMs."""

from blueprints.console.crm import contacts, destinations  # noqa: F401
