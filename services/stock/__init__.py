"""Imports, reserves and withdraws codes."""
