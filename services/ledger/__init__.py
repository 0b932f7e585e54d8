"""Keeps wallets, ledger rows and holds."""
