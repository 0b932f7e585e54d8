"""Writes and sends queued mail, and alerts owners."""
