"""Starts the chaos run for `python -m chaos`."""

from chaos.command import main

main()
