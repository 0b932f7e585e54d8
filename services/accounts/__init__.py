"""Manages users, sign-ins, two-step codes, one-time links and API keys."""
