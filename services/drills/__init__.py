"""Replay drills and full drills, and the sandbox's pay page and phone."""
