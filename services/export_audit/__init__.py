"""`paidonce audit --file`: double deliveries in another shop's order export."""
