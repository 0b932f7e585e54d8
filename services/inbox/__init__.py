"""Keeps threads and their lines, and records who has read them."""
