"""Upgrades a running installation of the first release under load, and checks the outcome."""
