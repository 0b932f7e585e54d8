"""Which tenant this is, its database scope, and its keys."""
