"""A download that is made while it is sent."""

from collections.abc import Iterator

from flask import Response, stream_with_context

from services import exports, xlsx_stream

_MIMETYPES = {"xlsx": xlsx_stream.MIMETYPE, "json": "application/json"}
_WRITERS = {"csv": exports.spreadsheet_csv, "xlsx": exports.xlsx}


def mimetype_of(name: str) -> str:
    return _MIMETYPES.get(name.rpartition(".")[2], "text/csv")


def streamed(parts: Iterator[bytes], name: str) -> Response:
    response = Response(stream_with_context(parts), mimetype=mimetype_of(name))
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def spreadsheet(table: exports.Table, suffix: str) -> Response:
    return streamed(_WRITERS[suffix](table), f"{table.name}.{suffix}")
