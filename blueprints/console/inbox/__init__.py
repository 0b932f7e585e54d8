"""Holds the console's pages for the inbox."""

from blueprints.console.inbox import order_buttons, saved_replies, threads, triage_buttons  # noqa: F401
