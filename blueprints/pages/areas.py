"""Declares and serves every page: checks its host, role and CSRF token, then commits once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    g,
    make_response,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import LanguageAccept
from werkzeug.http import parse_accept_header

from blueprints.bodies import MIB
from blueprints.pages import polling, suspension
from blueprints.pages.answers import error_page, page_for_error, unknown_host, with_security_headers
from blueprints.pages.visitors import sign_in_tokens, visitor
from models import Shop, Tenant, User, db
from models.users import STAFF_ROLES
from providers.fields import storable
from services.accounts import logins
from services.common import request_turns
from services.common.i18n import LANGUAGES, _, use_locale
from tenants import directory, hosts, shop_cache
from tenants.scope import current_tenant, tenant_scope

ANYONE: tuple[str, ...] = ()
CUSTOMER, OPERATOR, OWNER = ("customer",), ("operator",), ("owner",)
FINANCE, SUPPORT, CATALOGUE = ("owner", "finance"), ("owner", "agent"), ("owner", "catalogue")
STAFF = ("owner", "finance", "agent")
"""The roles that deal with buyers and their orders, which are all but the catalogue's."""

SMALL_FORM_BYTES = 16 * 1024
_PLAIN_FORM = "application/x-www-form-urlencoded"

View = TypeVar("View", bound=Callable[..., ResponseReturnValue])


@dataclass(frozen=True)
class Area:
    """A group of pages under one URL prefix: the storefront, the console or the operator's."""

    name: str
    prefix: str
    roles: Sequence[str]
    """The roles that can sign in to this area."""
    link_handlers: list[Callable[[], ResponseReturnValue | None]] = field(default_factory=list)
    """The functions that may answer a GET of any page in its view's place."""

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint(self.name, __name__, url_prefix=self.prefix)

    def page(
        self,
        rule: str,
        roles: Sequence[str],
        methods: str = "GET",
        *,
        max_mib: int = 1,
        always_open: bool = False,
        is_unchanged: Callable[..., bool] | None = None,
    ) -> Callable[[View], View]:
        """Register a view as a page that these roles may open.

        `always_open` marks a storefront page that stays open during maintenance, or a console page
        that staff may see before they have set up the two-step sign-in that the shop demands.
        `is_unchanged` takes a staff member's address and the view's arguments, and tells whether
        their poll has seen all.
        """

        def register(view: View) -> View:
            page = PAGES[f"{self.name}.{view.__name__}"] = Page(
                self, view, roles, max_mib, always_open, is_unchanged
            )
            self.blueprint.add_url_rule(
                rule, view.__name__, page.serve, methods=methods.split(), strict_slashes=False
            )
            return view

        return register

    def tenant(self) -> Tenant | None:
        """Return the tenant that this area serves at the request's host, if there is one."""
        if self is operator:
            return (
                directory.by_slug(directory.OPERATOR_TENANT_SLUG)
                if hosts.is_base(request_host())
                else None
            )
        return hosts.tenant_at(request_host())

    def last_seen(self) -> tuple[Tenant, Shop] | None:
        """Return what this process last served in this area at the request's host, if anything."""
        return shop_cache.last_seen(self._address())

    def _address(self) -> tuple[bool, str]:
        """Return the key of the shop's cache, which a host's storefront and console share."""
        return self is operator, request_host()

    @contextmanager
    def entered(self) -> Iterator[Tenant | None]:
        """Enter the scope of the host's tenant and the visitor's language, and set `g` up.

        It yields None, and does none of that, if this area serves no tenant at the host.
        """
        only_reads = self is storefront
        with shop_cache.shop_scope(self._address(), self.tenant, only_reads=only_reads) as shop:
            if shop is None:
                yield None
                return
            tenant = current_tenant()
            request_turns.belongs_to(tenant.slug)
            g.area, g.shop = self, shop
            g.user = visitor().customer if self is storefront else visitor().staff
            with use_locale(chosen_language(shop.language)):
                yield tenant


storefront = Area("storefront", "", CUSTOMER)
console = Area("console", "/console", STAFF_ROLES)
operator = Area("operator", "/operator", OPERATOR)


@dataclass(frozen=True)
class Page:
    """A registered view, with the rules for opening it."""

    area: Area
    view: Callable[..., ResponseReturnValue]
    roles: Sequence[str]
    max_mib: int
    always_open: bool
    is_unchanged: Callable[..., bool] | None

    def serve(self, **path: Any) -> Response:
        if self._has_nothing_new(path):
            return with_security_headers(Response(status=204))
        with self.area.entered() as tenant:
            if tenant is None:
                is_first_run = self.area is operator and hosts.is_base(request_host())
                return _no_operator_yet() if is_first_run else unknown_host()
            try:
                response = make_response(self._obstacle(path) or self.view(**path))
                db.session.commit()
            except Exception as error:
                db.session.rollback()
                response = page_for_error(error)
        return with_security_headers(response)

    def allows(self, user: User | None) -> bool:
        return not self.roles or (user is not None and user.role in self.roles)

    def _has_nothing_new(self, path: dict[str, Any]) -> bool:
        """Tell whether this is a poll that a 204 answers, without loading the tenant or the shop.

        It checks the sign-in at the tenant that this host last served. All else takes the whole
        way, so nothing is ever shown on the word of that memory.
        """
        is_unchanged = self.is_unchanged
        if not (is_unchanged and request.method == "GET" and polling.is_a_poll()):
            return False
        if (seen := self.area.last_seen()) is None or not _is_storable(path):
            return False
        tenant, _shop = seen
        request_turns.belongs_to(tenant.slug)
        with tenant_scope(tenant):
            staff = logins.staff_of(sign_in_tokens())
            return bool(staff and staff.role in self.roles and is_unchanged(staff.email, **path))

    def _obstacle(self, path: dict[str, Any]) -> ResponseReturnValue | None:
        """Run the checks before the view, and return the response that replaces it, if any."""
        if not _is_storable(path):
            abort(404)
        if closed := self._closed():
            return closed
        if self.roles and g.user is None:
            back_to = request.full_path.rstrip("?") if request.method == "GET" else None
            return redirect(url_for(".sign_in", next=back_to), 303)
        if not self.allows(g.user):
            abort(403)
        if self.area is console and self.roles and not self.always_open and _lacks_totp(g.user):
            return redirect(url_for(".security"), 303)
        if request.method == "POST":
            if request.mimetype != _PLAIN_FORM or (request.content_length or 0) > SMALL_FORM_BYTES:
                db.session.commit()  # Parsing a large upload holds no connection.
            request.max_content_length = self.max_mib * MIB
            request.max_form_memory_size = self.max_mib * MIB
            current_app.extensions["csrf"].protect()
            return None
        return next(filter(None, (handle() for handle in self.area.link_handlers)), None)

    def _closed(self) -> Response | None:
        """Return the page that says the shop is suspended or in maintenance, if that applies."""
        if current_tenant().suspended_at:
            return suspension.closed_page(self.view.__name__)
        if (
            self.area is storefront
            and g.shop.in_maintenance
            and not (self.always_open or visitor().staff)
        ):
            return error_page(
                503,
                _("We will be back soon"),
                _("The shop is closed for maintenance. Paid orders are still delivered."),
            )
        return None


PAGES: dict[str, Page] = {}


def _is_storable(path: dict[str, Any]) -> bool:
    return all(value == storable(value) for value in path.values() if isinstance(value, str))


def _no_operator_yet() -> Response:
    demos = {shop.name: directory.shop_url(shop.slug) for shop in directory.demo_shops()}
    with use_locale(chosen_language("en")):
        page = render_template("operator/first_run.html", demos=demos)
        return with_security_headers(make_response(page))


def _lacks_totp(user: User) -> bool:
    return bool(g.shop.staff_need_totp and not user.sealed_totp)


def request_host() -> str:
    try:
        return (urlsplit(f"//{request.host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def chosen_language(default: str) -> str:
    """Return the language that the visitor picked, or their browser's, or the default.

    A choice made by `?lang=` is saved in the session.
    """
    if (picked := request.args.get("lang")) in LANGUAGES:
        session["language"], session.permanent = picked, True
    if (saved := session.get("language")) in LANGUAGES:
        return str(saved)
    return _accepted_language(request.headers.get("Accept-Language", "")[:200]) or default


@lru_cache(maxsize=256)
def _accepted_language(header: str) -> str | None:
    tags = (tag for tag, weight in parse_accept_header(header, LanguageAccept) if weight)
    languages = (tag.replace("_", "-").split("-")[0].lower() for tag in tags)
    return next((language for language in languages if language in LANGUAGES), None)
