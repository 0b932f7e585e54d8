"""All that is particular to the provider `bank_transfer`."""
