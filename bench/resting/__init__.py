"""Holds the parts of the benchmark about a shop at rest: idle, its inbox tabs, its dashboard."""
