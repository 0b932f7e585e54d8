"""Keeps the texts that a customer saves for later campaigns."""

from sqlalchemy import delete

from models import SmsTemplate, db, query
from models.base import new_id
from services.campaigns import saved_items
from services.common.i18n import _
from services.common.refusals import Conflict
from services.ledger import data_subjects

MAX_TEMPLATES = 50


def save(customer_id: str, name: str, text: str) -> SmsTemplate:
    """Store a text under a name. One that has that name already is replaced, and keeps its id."""
    data_subjects.refuse_if_anonymised(customer_id)
    query.lock_name(f"templates of {customer_id}")
    existing = {
        template.name: template for template in saved_items.by_name(SmsTemplate, customer_id)
    }
    if name not in existing and len(existing) >= MAX_TEMPLATES:
        why = _("You can save at most %(most)s templates. Delete one.", most=MAX_TEMPLATES)
        raise Conflict(why)
    template = existing.get(name) or SmsTemplate(id=new_id("tpl"), customer_id=customer_id)
    template.name, template.text = name, text
    db.session.add(template)
    db.session.flush()
    return template


def remove(template: SmsTemplate) -> None:
    db.session.execute(delete(SmsTemplate).filter_by(id=template.id))
