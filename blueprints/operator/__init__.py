"""Serves `/operator` on the base host. Each module below adds its pages to the one area."""

from blueprints.operator import drills, known_host, overview, tenants, usage  # noqa: F401
from blueprints.pages import sign_in
from blueprints.pages.areas import operator

sign_in.add_to(operator)
blueprint = operator.blueprint
