"""Checks providers' and banks' statements against the ledger."""
