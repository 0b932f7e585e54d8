"""Serves a customer's saved lists and templates."""

from flask import Response, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.files import streamed
from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.pages.lists import paged, query_arg
from blueprints.storefront import buyers
from blueprints.storefront.sms.list_forms import FORM_MIB, ListForm
from models import SavedList, SmsTemplate
from providers.fields import storable
from services.campaigns import saved_items, saved_lists, sms_templates
from services.common.i18n import _, lazy
from services.sms.recipient_lists import Listed


class NewList(ListForm):
    keeps_columns = True

    name = forms.Line(
        lazy("Name of the list"), hint=lazy("A list that has this name already is replaced.")
    )


class NewTemplate(forms.Form):
    name = forms.Line(
        lazy("Name of the template"),
        hint=lazy("A template that has this name already is replaced."),
    )
    text = forms.Text(lazy("Message"), longest=10_000)


@storefront.page("/account/sms/saved-lists", CUSTOMER, "GET POST", max_mib=FORM_MIB)
def sms_saved_lists() -> ResponseReturnValue:
    customer, form = buyers.sms_wallet(), NewList.posted()

    def store(listed: Listed) -> ResponseReturnValue:
        saved = saved_lists.save(customer.id, form.name.data, listed.contacts)
        return done(_("Saved."), url_for(".sms_saved_list", list_id=saved.id))

    return form.imported(customer.id, _("Save the list"), store) or render_template(
        "storefront/sms/saved_lists.html",
        form=form,
        lists=saved_items.by_name(SavedList, customer.id),
        kept_months=saved_lists.KEPT_MONTHS,
    )


def _own_list(list_id: str) -> SavedList:
    return saved_items.find(SavedList, list_id, customer_id=buyers.sms_wallet().id) or abort(404)


@storefront.page("/account/sms/saved-lists/<list_id>", CUSTOMER)
def sms_saved_list(list_id: str) -> str:
    saved = _own_list(list_id)
    page = paged(saved_lists.recipients(saved, query_arg("q")))
    return render_template("storefront/sms/saved_list.html", saved=saved, page=page)


@storefront.page("/account/sms/saved-lists/<list_id>/list.csv", CUSTOMER)
def sms_saved_list_csv(list_id: str) -> Response:
    return streamed(saved_lists.as_csv(_own_list(list_id)), "list.csv")


@storefront.page("/account/sms/saved-lists/<list_id>/remove-number", CUSTOMER, "POST")
def remove_saved_number(list_id: str) -> ResponseReturnValue:
    saved_lists.remove_number(_own_list(list_id), storable(request.form.get("number", "")))
    return done(_("The number is off the list."), url_for(".sms_saved_list", list_id=list_id))


@storefront.page("/account/sms/saved-lists/<list_id>/delete", CUSTOMER, "POST")
def delete_saved_list(list_id: str) -> ResponseReturnValue:
    saved_lists.remove(_own_list(list_id))
    return done(_("The list is deleted."), url_for(".sms_saved_lists"))


@storefront.page("/account/sms/templates", CUSTOMER, "GET POST")
def sms_saved_templates() -> ResponseReturnValue:
    customer = buyers.sms_wallet()
    form = NewTemplate.posted(
        obj=saved_items.find(SmsTemplate, query_arg("edit"), customer_id=customer.id)
    )
    if form.accepted():
        with form.refusals():
            sms_templates.save(customer.id, form.name.data, form.text.data)
            return done(_("Saved."), url_for(".sms_saved_templates"))
    templates = saved_items.by_name(SmsTemplate, customer.id)
    return render_template("storefront/sms/templates.html", form=form, templates=templates)


@storefront.page("/account/sms/templates/<template_id>/delete", CUSTOMER, "POST")
def delete_sms_template(template_id: str) -> ResponseReturnValue:
    template = saved_items.find(
        SmsTemplate, template_id, customer_id=buyers.sms_wallet().id
    ) or abort(404)
    sms_templates.remove(template)
    return done(_("The template is deleted."), url_for(".sms_saved_templates"))
