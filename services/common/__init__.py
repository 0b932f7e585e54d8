"""Holds what every subject uses: language, money, refusals, shop settings and safe HTTP."""
