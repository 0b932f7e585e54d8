"""Refuses a request whose sender hung up in mid-body, where its first part could pass for all."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


class WholeBodies:
    """The web server ends a torn body as it ends a whole one, and Werkzeug takes its word.

    Without that word, Werkzeug counts the bytes itself, and answers 400 if some are missing.
    """

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" not in environ:
            environ.pop("wsgi.input_terminated", None)
        return self._app(environ, start_response)
