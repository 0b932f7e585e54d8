"""The promise: the ledger, then codes, then the inbox, then the CRM. Start at `settle.py`."""
