"""Quoting, accepting and billing SMS; numbers, corridors, opt-outs and auto-replies."""
