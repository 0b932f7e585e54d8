"""Holds the registry of background work, and the metrics."""
