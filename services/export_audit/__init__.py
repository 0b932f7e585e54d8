"""Finds double deliveries in another shop's order export, for `paidonce audit --file`."""
