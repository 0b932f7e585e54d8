"""Wallets, ledger rows and holds."""
