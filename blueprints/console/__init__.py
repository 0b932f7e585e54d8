"""`/console`, for a tenant's staff. Each module below adds its pages to the one area."""

from blueprints.console import (  # noqa: F401
    coupons,
    dashboard,
    products,
    tiers,
)
from blueprints.pages import sign_in
from blueprints.pages.areas import console

sign_in.add_to(console)
blueprint = console.blueprint
