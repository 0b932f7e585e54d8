"""Exports and anonymises a customer's data, and expires old data."""
