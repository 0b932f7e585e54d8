"""Works out a payment's state, posts it and its refunds, and holds it for fraud review."""
