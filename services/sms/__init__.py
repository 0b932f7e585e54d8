"""Quotes, accepts and bills SMS, and keeps numbers, corridors, opt-outs and auto-replies."""
