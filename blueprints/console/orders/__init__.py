"""Holds the console's pages for orders and customers."""

from blueprints.console.orders import customers, order_pages, privacy, receipts, restored_orders  # noqa: F401
