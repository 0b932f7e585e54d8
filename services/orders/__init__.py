"""Keeps an order's state, money, codes and documents. Late payments are decided here."""
