"""Makes the workers' calls to providers: confirmations, refunds, SMS and polls."""
