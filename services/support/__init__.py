"""Holds what agents do: answering, searching and sorting threads, and fixing orders."""
