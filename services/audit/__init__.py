"""Checks the books against the promise, and repairs what happened twice."""
