"""`make bench`: how fast a real `paidonce up` answers and delivers, on loopback."""
