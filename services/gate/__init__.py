"""Verifies and stores a provider's webhook, and explains a refused one."""
