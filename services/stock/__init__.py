"""Importing, reserving and withdrawing codes."""
