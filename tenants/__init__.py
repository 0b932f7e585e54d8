"""Finds the tenant, enters its database scope, and holds its keys."""
