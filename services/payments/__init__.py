"""A payment's state and its ledger rows; refunds that are reported; fraud reviews."""
