"""Places an order or a top-up, and opens its pay page."""
