"""Holds the commands for backups, restores and keys."""
