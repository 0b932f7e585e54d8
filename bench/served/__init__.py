"""Holds the applications that are served beside PaidOnce. They import nothing else of ours."""
