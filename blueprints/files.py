"""Streams downloads, which are generated while they are sent."""

from collections.abc import Iterator

from flask import Response, stream_with_context

from services.tables import exports

_MIMETYPES = {"xlsx": exports.XLSX_MIMETYPE, "json": "application/json"}
_WRITERS = {"csv": exports.spreadsheet_csv, "xlsx": exports.xlsx}


def mimetype_of(name: str) -> str:
    return _MIMETYPES.get(name.rpartition(".")[2], "text/csv")


def streamed(parts: Iterator[bytes], name: str) -> Response:
    response = Response(stream_with_context(parts), mimetype=mimetype_of(name))
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def spreadsheet(table: exports.Table, suffix: str) -> Response:
    return table_file(table, _WRITERS[suffix](table), suffix)


def table_file(table: exports.Table, parts: Iterator[bytes], suffix: str) -> Response:
    """Send a table as a file. If it was cut short, its name and a header say where it ends."""
    if table.cut_at is None:
        return streamed(parts, f"{table.name}.{suffix}")
    response = streamed(parts, f"{table.name}-until-{table.cut_at:%Y%m%dT%H%M%SZ}.{suffix}")
    response.headers["Complete-Until"] = f"{table.cut_at:%Y-%m-%dT%H:%M:%SZ}"
    return response
