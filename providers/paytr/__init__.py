"""All that is particular to the provider `paytr`."""
