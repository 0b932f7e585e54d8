"""Settles events: the ledger, then codes, then the inbox, then the CRM. Start at `settle.py`."""
