"""Lists the built-in CRM's contacts, and shows each one's timeline."""

from flask import abort, render_template

from blueprints.pages.areas import STAFF, console
from blueprints.pages.lists import paged, query_arg
from services.crm import contacts as crm


@console.page("/contacts", STAFF)
def contacts() -> str:
    text = query_arg("q")
    page = paged(crm.SEARCH, **crm.search_parameters(text)) if text else paged(crm.RECENT)
    return render_template("console/crm/contacts.html", page=page)


@console.page("/contacts/<path:contact>", STAFF)
def contact(contact: str) -> str:
    known = crm.get(contact) or abort(404)
    page = paged(crm.TIMELINE, contact=contact)
    return render_template("console/crm/contact.html", contact=known, page=page)
