"""Shows each tenant's usage in a month, as a page and as a sheet."""

from collections import Counter

from flask import Response, render_template

from blueprints.files import spreadsheet
from blueprints.pages.areas import OPERATOR, operator
from blueprints.pages.lists import query_arg, sliced
from services.tenancy import usage as service


@operator.page("/usage", OPERATOR)
def usage() -> str:
    month = service.Month.named(query_arg("month"))
    rows = service.for_month(month)
    return render_template(
        "operator/usage.html",
        month=month,
        page=sliced(rows),
        modes=Counter(row.mode for row in rows),
    )


@operator.page("/usage.<any(csv, xlsx):suffix>", OPERATOR)
def usage_file(suffix: str) -> Response:
    return spreadsheet(service.table(service.Month.named(query_arg("month"))), suffix)
