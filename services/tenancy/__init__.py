"""Creates, suspends and measures tenants, takes them live, and manages their staff and domains."""
