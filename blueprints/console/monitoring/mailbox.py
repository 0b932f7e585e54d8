"""Lists the mail that the shop sent.

A test shop's mail can also be read here, since it may have no mail server.
"""

from flask import abort, render_template

from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged
from blueprints.pages.visitors import signed_in
from models import db
from services.common.phrases import Phrase
from services.events import activity
from services.mail import mail_content, mail_lookup
from tenants.scope import current_tenant


@console.page("/mail", OWNER)
def mailbox() -> str:
    page = paged(mail_lookup.newest_first())
    return render_template("console/mailbox.html", page=page)


@console.page("/mail/<mail_id>", OWNER)
def read_mail(mail_id: str) -> str:
    mail = mail_lookup.find(mail_id) or abort(404)
    if current_tenant().live:
        abort(404)
    what = Phrase("Read a mail to %(email)s.", email=mail.recipient)
    activity.record(
        signed_in(),
        "code.revealed" if mail.order_id else "mail.read",
        what,
        mail.order_id or mail.id,
    )
    db.session.commit()
    return render_template(
        "console/mail.html",
        mail=mail,
        letter=mail_content.write(mail),
        mail_language=mail_content.language_of(mail),
    )
