"""Alembic migrations. `paidonce migrate` runs them."""
