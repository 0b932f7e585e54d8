from flask import render_template

from blueprints.pages.areas import STAFF, console


@console.page("/", STAFF)
def home() -> str:
    return render_template("console/layout.html")
