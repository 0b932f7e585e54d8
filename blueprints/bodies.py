from flask import request
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wrappers import Request

MIB = 1024 * 1024


def read_body(max_mib: int, of: Request = request) -> bytes:
    """Return the whole body. Its length is known, since the front has counted a chunked one."""
    if (of.content_length or 0) > max_mib * MIB:
        raise RequestEntityTooLarge(f"The body is larger than {max_mib} MiB.")
    return of.get_data()
