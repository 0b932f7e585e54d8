"""Defines the API operations on a customer's saved lists and templates."""

from pydantic import Field

import models
from blueprints.api.campaigns.recipients import MAX_MIB, Recipients, SmsText, as_contacts
from blueprints.api.messages import ForCustomer
from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    Output,
    Page,
    Paging,
    Time,
    dealer_id_of,
    found,
    page,
    rows_as,
)
from providers.fields import Identifier, Name
from services.campaigns import campaign_quotes, saved_items, saved_lists, sms_templates
from services.common.refusals import Invalid
from services.sms.recipient_lists import MAX_COLUMNS


class NewSavedList(ForCustomer):
    name: Name
    recipients: Recipients


class NewSmsTemplate(ForCustomer):
    name: Name
    text: SmsText


class SavedFilter(Paging):
    customer: Identifier | None = None


class SavedList(Output):
    id: str
    customer: str = Field(validation_alias="customer_id")
    name: str
    columns: list[str] = Field(description="The names of its recipients' fields.")
    recipients: int = Field(validation_alias="size")
    used_at: Time = Field(description="When it was last saved or sent to.")


class SmsTemplate(Output):
    id: str
    customer: str = Field(validation_alias="customer_id")
    name: str
    text: str


@operation("POST", "/saved-lists", status=201, refusals=(404, 409), max_mib=MAX_MIB)
def save_list(body: NewSavedList, dealer: Dealer = None) -> SavedList:
    """Save a list of recipients. It replaces the customer's list of the same name."""
    contacts = as_contacts(body.recipients)
    if len(campaign_quotes.columns_of(contacts)) > MAX_COLUMNS:
        raise Invalid(f"can have at most {MAX_COLUMNS} different fields", field="recipients")
    return SavedList.model_validate(saved_lists.save(body.payer(dealer).id, body.name, contacts))


@operation("GET", "/saved-lists")
def list_saved_lists(query: SavedFilter, dealer: Dealer = None) -> Page[SavedList]:
    """List the saved lists."""
    wanted = saved_items.listing(
        models.SavedList, owner_id=dealer_id_of(dealer), customer_id=query.customer
    )
    return page(wanted, query, rows_as(SavedList))


@operation("DELETE", "/saved-lists/<id>")
def delete_saved_list(id: str, dealer: Dealer = None) -> SavedList:
    """Delete a saved list. Campaigns that were made from it go on."""
    saved = found(saved_items.find(models.SavedList, id, customer_id=dealer_id_of(dealer)), "list")
    shown = SavedList.model_validate(saved)
    saved_lists.remove(saved)
    return shown


@operation("POST", "/sms-templates", status=201, refusals=(404, 409))
def save_sms_template(body: NewSmsTemplate, dealer: Dealer = None) -> SmsTemplate:
    """Save a text for campaigns. It replaces the customer's template of the same name."""
    saved = sms_templates.save(body.payer(dealer).id, body.name, body.text)
    return SmsTemplate.model_validate(saved)


@operation("GET", "/sms-templates")
def list_sms_templates(query: SavedFilter, dealer: Dealer = None) -> Page[SmsTemplate]:
    """List the templates."""
    wanted = saved_items.listing(
        models.SmsTemplate, owner_id=dealer_id_of(dealer), customer_id=query.customer
    )
    return page(wanted, query, rows_as(SmsTemplate))


@operation("DELETE", "/sms-templates/<id>")
def delete_sms_template(id: str, dealer: Dealer = None) -> SmsTemplate:
    """Delete a template."""
    template = found(
        saved_items.find(models.SmsTemplate, id, customer_id=dealer_id_of(dealer)), "template"
    )
    shown = SmsTemplate.model_validate(template)
    sms_templates.remove(template)
    return shown
