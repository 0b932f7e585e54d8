"""Stores events, and what commits with them: the outbox, queued mail, incidents and activity."""
