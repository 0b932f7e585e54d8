"""Holds the commands that check an installation: audit, drill and doctor."""
