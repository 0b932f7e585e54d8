from typing import Literal

from pydantic import Field
from sqlalchemy import select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Output, Page, Paging, Time, each, matching, one, page
from models import db

Status = Literal["open", "resolved"]


class ThreadFilter(Paging):
    status: Status | None = None


class Thread(Output):
    id: str
    event_id: str = Field(description="The event that opened it.")
    status: Status = Field(description="`open` when it needs a person.")
    contact: str
    number: str | None
    customer: str | None = Field(validation_alias="customer_id")
    order: str | None = Field(validation_alias="order_id")
    last_line_at: Time


class Line(Output):
    event_id: str
    author: str | None = Field(description="The member of staff whose answer it is.")
    text: str
    written_at: Time


class ThreadWithLines(Thread):
    lines: list[Line]


@operation("GET", "/threads")
def list_threads(query: ThreadFilter) -> Page[Thread]:
    """List threads."""
    table = models.Thread
    wanted = matching(select(table), (table.status, query.status))
    return page(wanted, query, each(Thread), order=table.seq, public_id=table.id)


@operation("GET", "/threads/<id>")
def get_thread(id: str) -> ThreadWithLines:
    """Read a thread, with its lines."""
    thread = one(select(models.Thread).filter_by(id=id), "thread")
    lines = db.session.scalars(select(models.Line).filter_by(thread_id=id).order_by("seq")).all()
    return ThreadWithLines.model_validate(vars(thread) | {"lines": each(Line)(lines)})
