"""Holds everything that is particular to the provider `bank_transfer`."""
