"""Placing an order or a top-up, and opening its pay page."""
