"""Threads and their lines, and who has read them."""
