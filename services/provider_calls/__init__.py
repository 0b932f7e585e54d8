"""The workers' calls to providers: confirmations, refunds, SMS and polls."""
