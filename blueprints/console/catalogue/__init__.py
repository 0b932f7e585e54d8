"""Holds the console's pages for products, prices and stock."""

from blueprints.console.catalogue import coupons, prices, products, stock, stock_import, tiers  # noqa: F401
