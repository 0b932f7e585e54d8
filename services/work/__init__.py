"""The registry of background work, and the metrics."""
