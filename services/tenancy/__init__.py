"""Creating, suspending and measuring tenants; going live; staff and domains."""
