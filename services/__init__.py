"""Holds the rules, in one package for each subject. Start at `gate` and `settlement`.

A service works in its caller's transaction and in the tenant's scope. The few that run several
transactions say so, and commit them themselves.
"""
