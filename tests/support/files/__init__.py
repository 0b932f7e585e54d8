"""Helpers that make files and upload them."""
