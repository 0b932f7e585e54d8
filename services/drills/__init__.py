"""Runs replay drills and full drills, and backs the sandbox's pay page and phone."""
