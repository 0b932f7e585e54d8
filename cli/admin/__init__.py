"""Holds the operator's commands for tenants, operators, usage and stock."""
