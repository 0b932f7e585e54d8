"""Sends the outbox to the built-in timeline, to webhooks and to HubSpot."""
