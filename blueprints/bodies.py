from flask import request
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wrappers import Request

MIB = 1024 * 1024


def read_body(max_mib: int, of: Request = request) -> bytes:
    # One byte more than the limit: a chunked body is cut at `max_content_length` without a word.
    of.max_content_length = max_mib * MIB + 1
    try:
        body = of.get_data()
        if len(body) <= max_mib * MIB:
            return body
    except RequestEntityTooLarge:
        pass
    raise RequestEntityTooLarge(f"The body is larger than {max_mib} MiB.")
