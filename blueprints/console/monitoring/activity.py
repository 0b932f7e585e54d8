"""Lists what the shop's staff have done."""

from flask import render_template

from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import asked, paged
from services.events import activity as activity_log


@console.page("/activity", OWNER)
def activity() -> str:
    entries = activity_log.search(asked("q"), asked("kind"))
    return render_template("console/activity.html", page=paged(entries))
