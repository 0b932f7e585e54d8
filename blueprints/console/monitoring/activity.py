"""Lists what the shop's staff have done."""

from flask import render_template

from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged, query_arg
from services.events import activity as activity_log


@console.page("/activity", OWNER)
def activity() -> str:
    entries = activity_log.search(query_arg("q"), query_arg("kind"))
    return render_template("console/activity.html", page=paged(entries))
