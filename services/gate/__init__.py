"""Verifying and storing a provider's webhook, and explaining a refused one."""
