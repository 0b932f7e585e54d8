"""The commands for backups, restores and keys."""
