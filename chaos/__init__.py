"""Runs `make chaos`: real processes, an unreliable provider, random kills, and a model check."""
