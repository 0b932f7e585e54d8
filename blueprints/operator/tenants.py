"""Creates tenants, and handles the actions that an operator can take on one."""

from functools import partial

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, RadioField, SelectField

from blueprints.operator.overview import tenant_or_404
from blueprints.pages import forms
from blueprints.pages.answers import done, not_done, refusal_shown_at
from blueprints.pages.areas import OPERATOR, operator
from blueprints.pages.visitors import form_event_id, signed_in
from models import Tenant
from services.accounts import one_time_links
from services.common import shop_settings
from services.common.i18n import LANGUAGES, _, lazy, ngettext
from services.common.validation import validated
from services.events import mail_queue
from services.tenancy import domains, going_live, onboarding, tenant_admin
from tenants import hosts
from tenants.scope import acting_as


def _slug_field(label: str) -> forms.Line:
    hint = lazy(
        "Lower-case letters, digits and hyphens, such as my-shop. "
        "It starts the shop's address, and cannot be changed later."
    )
    return forms.Line(label, hint=hint, render_kw={"autocapitalize": "none", "spellcheck": "false"})


def _owner_field() -> forms.Email:
    hint = lazy("They sign in with it. You get the link of their invitation.")
    return forms.Email(lazy("Owner's e-mail"), hint=hint)


def _reason_field() -> forms.Line:
    hint = lazy("It goes on record, and the tenant's owner can read it.")
    return forms.Line(lazy("Reason"), longest=500, hint=hint)


class NewTenant(forms.Form):
    name = forms.Line(lazy("Shop name"))
    slug = _slug_field(lazy("Slug"))
    owner_email = _owner_field()
    currency = forms.Matching(
        lazy("Currency"),
        "[A-Za-z]{3}",
        lazy("Give the currency's three letters, such as EUR."),
        hint=lazy("Such as TRY, PLN or EUR. It cannot be changed later."),
    )
    mode = RadioField(
        lazy("Mode"),
        choices=lambda: {
            "test": _("Test: play money only. It can be taken live later."),
            "live": _("Live: real money from the start."),
        },
        default="test",
    )
    language = SelectField(lazy("Shop language"), choices=LANGUAGES, default="en")
    time_zone = SelectField(
        lazy("Time zone"),
        choices=lambda: {"": _("By the currency")} | shop_settings.time_zones(),
        default="",
    )


class Suspension(forms.Form):
    reason = _reason_field()


class GoingLive(forms.Form):
    slug = _slug_field(lazy("Slug of the live tenant"))


class GoingLiveWithNewOwner(GoingLive):
    owner_email = _owner_field()


class OwnerReset(forms.Form):
    email = RadioField(lazy("Owner"))
    reason = _reason_field()
    keeps_keys = BooleanField(
        lazy("Keep the API keys that they made"),
        description=lazy("Only if nobody else can have been in their account."),
    )


class OwnerInvitation(forms.Form):
    email = forms.Email(lazy("Owner's e-mail"), hint=lazy("Correct it, if it was mistyped."))
    reason = _reason_field()


def _page_of(tenant: Tenant) -> str:
    return url_for(".tenant", slug=tenant.slug)


def _can_mail(tenant: Tenant) -> bool:
    with acting_as(tenant):
        return mail_queue.has_server()


def _link_page(title: str, tenant: Tenant, email: str, link: str, *, is_reset: bool = False) -> str:
    """Show the one-time link that the operator passes on to the tenant's owner."""
    return render_template(
        "operator/link.html",
        title=title,
        shop=tenant,
        email=email,
        link=link,
        is_reset=is_reset,
        can_mail=_can_mail(tenant),
    )


@operator.page("/new-tenant", OPERATOR, "GET POST")
def new_tenant() -> ResponseReturnValue:
    form = NewTenant.posted()
    if form.accepted():
        with form.refusals():
            new = validated(onboarding.NewTenant, form.data | {"live": form.mode.data == "live"})
            action = partial(
                tenant_admin.create, signed_in(), new, form.language.data, form.time_zone.data
            )
            link = one_time_links.issue_once(form_event_id(), "tenant.created", form.data, action)
            title = _("%(name)s is created", name=new.name)
            return _link_page(title, tenant_or_404(new.slug), new.owner_email, link)
    return render_template("operator/new_tenant.html", form=form)


@operator.page("/tenants/<slug>/suspend", OPERATOR, "GET POST")
def suspend(slug: str) -> ResponseReturnValue:
    tenant, form = tenant_or_404(slug), Suspension.posted()
    if form.accepted():
        tenant_admin.suspend(signed_in(), tenant, form.reason.data)
        return done(_("The tenant is suspended."), _page_of(tenant))
    return render_template(
        "operator/suspend.html", shop=tenant, form=form, can_mail=_can_mail(tenant)
    )


@operator.page("/tenants/<slug>/lift", OPERATOR, "POST")
def lift_suspension(slug: str) -> ResponseReturnValue:
    tenant = tenant_or_404(slug)
    tenant_admin.lift_suspension(signed_in(), tenant)
    return done(_("The suspension is lifted."), _page_of(tenant))


@operator.page("/tenants/<slug>/go-live", OPERATOR, "GET POST")
def go_live(slug: str) -> ResponseReturnValue:
    test = tenant_or_404(slug)
    if request.method != "POST" and (why := going_live.obstacle(test)):
        return not_done(why, _page_of(test))
    kind = GoingLive if going_live.owners_to_copy(test) else GoingLiveWithNewOwner
    form = kind.posted(owner_email=None if test.is_demo else test.owner_email)
    if form.accepted():
        with form.refusals():
            new_owner = form.data.get("owner_email")
            action = partial(going_live.take_live, signed_in(), test, form.slug.data, new_owner)
            link = one_time_links.issue_once(form_event_id(), "tenant.went_live", form.data, action)
            live = tenant_or_404(form.slug.data)
            if link:
                title = _("%(name)s is live", name=live.name)
                return _link_page(title, live, live.owner_email, link)
            return done(_gone_live_message(live), _page_of(live))
    return render_template(
        "operator/go_live.html",
        shop=test,
        form=form,
        hosts=[domains.readable(domain.host) for domain in domains.for_tenants(test)],
    )


def _gone_live_message(live: Tenant) -> str:
    url = f"{hosts.home_url(live)}/console"
    if _can_mail(live):
        return _(
            "The tenant is live, and closed for maintenance until an owner opens it. "
            "Its owners are being mailed this address: %(url)s",
            url=url,
        )
    return _(
        "The tenant is live, and closed for maintenance until an owner opens it. "
        "No mail server is set, so give its owners this address yourself: %(url)s",
        url=url,
    )


@operator.page("/tenants/<slug>/reset-owner", OPERATOR, "GET POST")
def reset_owner(slug: str) -> ResponseReturnValue:
    tenant = tenant_or_404(slug)
    form: OwnerReset | OwnerInvitation
    if owners := tenant_admin.count_keys(tenant):
        form = OwnerReset.posted(email=next(iter(owners)) if len(owners) == 1 else None)
        form.email.choices = {email: _with_keys(email, keys) for email, keys in owners.items()}
    else:
        form = OwnerInvitation.posted(email=tenant.owner_email)
    if form.accepted():
        with form.refusals():
            email = form.email.data
            action = partial(tenant_admin.reset_owner, signed_in(), tenant, **form.data)
            link = one_time_links.issue_once(form_event_id(), "owner.reset", form.data, action)
            title = _("The owner is reset") if owners else _("The owner is invited")
            return _link_page(title, tenant, email, link, is_reset=bool(owners))
    return render_template(
        "operator/reset_owner.html", shop=tenant, form=form, is_reset=bool(owners)
    )


def _with_keys(email: str, keys: int) -> str:
    label = ngettext(
        "%(email)s, who made %(num)s API key",
        "%(email)s, who made %(num)s API keys",
        keys,
        email=email,
    )
    return label if keys else email


@operator.page("/tenants/<slug>/domains/verify", OPERATOR, "POST")
def verify_domain(slug: str) -> ResponseReturnValue:
    tenant = tenant_or_404(slug)
    with refusal_shown_at(_page_of(tenant)):
        tenant_admin.vouch_for_domain(signed_in(), tenant, request.form.get("host", ""))
    return done(_("The domain is verified."), _page_of(tenant))


@operator.page("/tenants/<slug>/domains/remove", OPERATOR, "POST")
def remove_domain(slug: str) -> ResponseReturnValue:
    tenant = tenant_or_404(slug)
    tenant_admin.remove_domain(signed_in(), tenant, request.form.get("host", ""))
    return done(_("The domain is removed."), _page_of(tenant))
