"""Measures how fast a real `paidonce up` answers and delivers, on loopback (`make bench`)."""
