"""Holds the commands that run the installation, and the processes that they start."""
