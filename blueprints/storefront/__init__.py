"""The shop, on its tenant's host. Each module below adds its pages to the one area."""

from blueprints.pages import sign_in
from blueprints.pages.areas import storefront
from blueprints.storefront import brand  # noqa: F401

sign_in.add_to(storefront, "/account")
blueprint = storefront.blueprint
