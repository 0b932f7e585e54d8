"""Uploads a provider's statement in the console, and reads the comparison."""

import csv
import io

HEADER = "Transaction ID,Amount,Date\n"


def upload(visitor, content, name="sample.csv", **fields):
    data = content.encode() if isinstance(content, str) else content
    page = visitor.get("/console/statements")
    return page.submit("Compare", files={"file": (name, data)}, **fields)


def downloaded(page):
    text = page.follow("CSV").response.content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def lines(page, *more):
    """Of the download: each line's result, id, and the two amounts."""
    names = ("Result", "ID", "Provider's statement", "Ledger (PLN)", *more)
    return sorted(tuple(row[name].strip('="') for name in names) for row in downloaded(page))


def picked(page, **positions):
    """Compare with exactly these columns. A period or another field may be among them."""
    fields = {name: value for name, value in positions.items() if isinstance(value, str)}
    fields |= {select["name"]: "" for select in page.html.select("[name^=table-column-]")}
    fields |= {f"table-column-{at}": name for name, at in positions.items() if name not in fields}
    return page.submit("Compare", **fields)


def meanings(page):
    """Of the preview: what each column is read as."""
    selects = page.html.select("[name^=table-column-]")
    return [(select.select_one("[selected]") or select.option)["value"] for select in selects]
