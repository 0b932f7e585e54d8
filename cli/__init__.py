"""Holds the `paidonce` command, and the private servers behind `paidonce up`."""

import os

# Process titles must not overwrite the environment that `ps` and /proc show.
os.environ.setdefault("SPT_NOENV", "1")
