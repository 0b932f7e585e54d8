"""Dumps every value in a tenant's tables, so that a test can search them."""

import json

from models import Base


def _text(value):
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


def dump(shop):
    """By `table.column`, in lower case."""
    found = {}
    with shop.installation.connect() as connection:
        for name, table in Base.metadata.tables.items():
            if "tenant_id" in table.columns:
                rows = connection.execute(f"SELECT * FROM {name} WHERE tenant_id = {shop.id}")
                columns, values = (
                    [described.name for described in rows.description],
                    rows.fetchall(),
                )
                for at, column in enumerate(columns):
                    texts = sorted(_text(row[at]).lower() for row in values)
                    found[f"{name}.{column}"] = "\n".join(texts)
    return found


def places_of(shop, *traces):
    return {place for place, text in dump(shop).items() if any(trace in text for trace in traces)}
