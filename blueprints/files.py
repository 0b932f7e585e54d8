"""A download that is made while it is sent."""

from collections.abc import Iterator

from flask import Response, stream_with_context

from services import xlsx_stream


def mimetype_of(name: str) -> str:
    return xlsx_stream.MIMETYPE if name.endswith(".xlsx") else "text/csv"


def streamed(parts: Iterator[bytes], name: str) -> Response:
    response = Response(stream_with_context(parts), mimetype=mimetype_of(name))
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response
