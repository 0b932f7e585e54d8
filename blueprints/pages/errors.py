"""Handles errors outside any page. People get a page, and programs get problem+json."""

from urllib.parse import quote

from flask import Flask, Response, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from blueprints import problems
from blueprints.pages import busy
from blueprints.pages.answers import page_for_error, unknown_host, with_security_headers
from blueprints.pages.areas import PAGES, operator, request_host, storefront
from blueprints.pages.visitors import FOR_PROGRAMS
from services.common import request_turns
from tenants import hosts


def init_app(app: Flask) -> None:
    app.register_error_handler(404, _no_such_route)
    app.register_error_handler(405, _no_such_route)
    app.before_request(busy.if_turned_away)
    app.before_request(_redirect_base_address)
    app.after_request(_error_as_a_page)


def _redirect_base_address() -> Redirect | None:
    is_base = request.path == "/" and hosts.is_base(request_host())
    return redirect(operator.prefix) if is_base else None


def _no_such_route(error: HTTPException) -> Response | Redirect:
    if request.path.startswith(FOR_PROGRAMS):
        return problems.http_error(error)
    area = operator if hosts.is_base(request_host()) else storefront
    with area.entered() as tenant:
        if tenant is None:
            return unknown_host()
        if error.code == 405 and request.method == "GET":  # A refused form leaves the browser here.
            return redirect(quote(request.path.rstrip("/").rpartition("/")[0]) or "/")
        return with_security_headers(page_for_error(error))


def _error_as_a_page(response: Response) -> Response:
    """Give a person the busy page in place of problem+json, or if a provider was too busy."""
    if not busy.is_for_a_person(request.path):
        return response
    is_a_problem = response.mimetype == "application/problem+json"
    if is_a_problem and (request.endpoint in PAGES or response.status_code >= 500):
        return busy.after_an_outage(response.status_code)
    return busy.when_provider_is_busy(response) if request_turns.found_no_seat() else response
