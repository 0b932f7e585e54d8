"""Holds the console's pages for events, incidents, the audit and drills."""

from blueprints.console.monitoring import activity, audit, drills, events, incidents, mailbox  # noqa: F401
