"""Exporting and anonymising a customer, and expiring old data."""
