from flask import render_template
from sqlalchemy import or_, select

from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import asked, paged
from models import Activity
from services.common import text_search


@console.page("/activity", OWNER)
def activity() -> str:
    wanted = select(Activity).order_by(Activity.seq.desc())
    if text := asked("q"):
        wanted = wanted.where(
            or_(text_search.contains(Activity.actor, text), Activity.subject == text)
        )
    if kind := asked("kind"):
        wanted = wanted.where(Activity.action.startswith(f"{kind}.", autoescape=True))
    return render_template("console/activity.html", page=paged(wanted))
