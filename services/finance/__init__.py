"""Holds finance's work: refunds, disputes, transfers, corrections and the dashboard's figures."""
