"""Adds, verifies and removes the shop's own domains."""

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import allow_external_redirect, done, refusal_shown_at
from blueprints.pages.areas import OWNER, console, request_host
from blueprints.pages.visitors import signed_in
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity
from services.tenancy import domains as service
from tenants import directory, hosts
from tenants.scope import current_tenant


class NewDomain(forms.Form):
    host = forms.Line(
        lazy("Domain"),
        longest=2000,
        hint=lazy("A name that you own, such as shop.example.com."),
        render_kw={"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"},
    )


@console.page("/settings/domains", OWNER, "GET POST")
def domains() -> ResponseReturnValue:
    tenant, form = current_tenant(), NewDomain.posted()
    if form.accepted():
        with form.refusals():
            host = service.parse_host(form.host.data)
            if service.claim(tenant, host):
                what = Phrase("Added the domain %(host)s.", host=host)
                activity.record(signed_in(), "domain.added", what, host)
            message = _("%(host)s is in the list below.", host=service.readable(host))
            return done(message, url_for(".domains"))
    if hosts.is_verified(tenant, request_host()):
        allow_external_redirect()  # Removing the current domain redirects to another host.
    return render_template(
        "console/settings/domains.html",
        form=form,
        domains=service.for_tenants(tenant),
        own_url=directory.shop_url(tenant.slug),
        this_host=request_host(),
        is_local=hosts.is_this_machine(hosts.base_host()),
        url_of=hosts.url_of,
        readable=service.readable,
        pointer=service.address_record,
        proof=service.proof_record,
    )


@console.page("/settings/domains/verify", OWNER, "POST")
def verify_domain() -> ResponseReturnValue:
    domain = service.get(current_tenant(), request.form.get("host", ""))
    with refusal_shown_at(url_for(".domains")):
        if service.verify(domain):
            what = Phrase("Verified the domain %(host)s.", host=domain.host)
            activity.record(signed_in(), "domain.verified", what, domain.host)
    message = _("%(host)s is verified.", host=service.readable(domain.host))
    return done(message, url_for(".domains"))


@console.page("/settings/domains/remove", OWNER, "POST")
def remove_domain() -> ResponseReturnValue:
    tenant, host = current_tenant(), request.form.get("host", "")
    if service.remove(tenant, host):
        what = Phrase("Removed the domain %(host)s.", host=host)
        activity.record(signed_in(), "domain.removed", what, host)
    if host == request_host():
        return done(None, hosts.home_url(tenant) + url_for(".domains"))
    return done(_("The domain is removed."), url_for(".domains"))
