"""Starts the upgrade under load for `python -m chaos.upgrade`."""

from chaos.upgrade.command import main

main()
