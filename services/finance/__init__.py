"""What finance does and reads: refunds, disputes, transfers, corrections and figures."""
