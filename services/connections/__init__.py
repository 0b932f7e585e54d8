"""Holds a tenant's connections to providers, with their settings and secrets."""
