"""Uploads a file of codes in the console, and waits for its import."""

from tests.support.waiting import eventually


def many_codes(count):
    return "\n".join(f"SAMPLE-{number:08}" for number in range(count))


def upload(owner, data, name="codes.csv", **fields):
    form = owner.get("/console/stock/import")
    return form.submit("Show the preview", files={"file": (name, data)}, **fields)


def paste(owner, text, **fields):
    return owner.get("/console/stock/import").submit("Show the preview", codes=text, **fields)


def figures(page):
    return page.texts(".figure")


def finished(page):
    """The import's page, once the worker has taken its step."""
    return eventually(lambda: not (again := page.visitor.get(page.url)).html.progress and again, 90)
