"""Checking the books against the promise, and repairing what happened twice."""
