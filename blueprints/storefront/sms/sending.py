"""Serves the pages that compose, price and send an SMS. Nothing is stored before it is sent."""

from datetime import datetime, time
from decimal import Decimal
from typing import Any

from flask import flash, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField, widgets

from blueprints.pages import forms, visitors
from blueprints.pages.answers import done, refusal_text
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.pages.lists import query_arg
from blueprints.storefront import buyers
from blueprints.storefront.sms import list_forms
from models import Customer, SavedList, SmsTemplate
from providers.fields import storable
from services.campaigns import (
    campaign_lookup,
    campaign_queue,
    campaign_quotes,
    placeholders,
    saved_items,
    saved_lists,
)
from services.campaigns.send_times import Schedule
from services.common import shop_settings
from services.common.i18n import _, lazy
from services.common.refusals import Invalid, Refusal
from services.events.outcome import Wallet
from services.ledger import customer_lookup, postings
from services.sms import recipient_lists, senders, sms_queue, sms_quotes
from services.sms.recipient_lists import Listed
from services.tables import date_ranges
from services.tables.table_choices import Ambiguous

PRICED_WHILE_TYPING = 100
READ_WHILE_TYPING = 200_000
"""The longest list, in characters, that is read again at each keystroke."""


class LocalMoment(forms.Line):
    """A field for a date and a time on the shop's clock."""

    widget = widgets.DateTimeLocalInput()

    def parse(self, text: str) -> datetime:
        try:
            return date_ranges.parse_bound(text, is_end=False, zone=shop_settings.time_zone())
        except ValueError as error:
            raise ValueError(f"“{text}” {error}.") from None


class Draft(list_forms.ListForm):
    keeps_columns = True

    sender = SelectField(lazy("From"), validate_choice=False)
    to = forms.Text(
        lazy("To"),
        required=False,
        longest=recipient_lists.MAX_BYTES,
        hint=lazy("One number, or a list with a number on each line."),
    )
    saved_list = SelectField(lazy("Saved list"), validate_choice=False)
    text = forms.Text(lazy("Message"), longest=10_000)
    send_at = LocalMoment(lazy("Send at"), required=False)
    send_by = LocalMoment(lazy("Send nothing after"), required=False)
    quiet_from = forms.TimeOfDay(lazy("Quiet from"), required=False)
    quiet_until = forms.TimeOfDay(lazy("Quiet until"), required=False)
    test_to = forms.Phone(lazy("Your own phone"), required=False)

    def refuse(self, why: str, name: str = "") -> None:
        super().refuse(why, "sender" if name == "from" else name)

    def chosen_list(self, customer_id: str) -> SavedList | None:
        if not self.saved_list.data:
            return None
        if saved := saved_items.find(
            SavedList, storable(self.saved_list.data), customer_id=customer_id
        ):
            return saved
        raise Invalid(_("This list has been deleted."), field="saved_list")

    def as_campaign(self, listed: Listed) -> campaign_quotes.Draft:
        """Return what was written. It is literal if it is one typed number's message, for now."""
        text = placeholders.Text(self.text.data)
        is_timed = self.send_at.data or self.send_by.data
        is_listed = len(listed.entries) > 1 or self.saved_list.data
        is_filled = text.has_link or (text.is_personal and listed.reading)
        quiet_from, quiet_until = (
            time.fromisoformat(field.data) if field.data else None
            for field in (self.quiet_from, self.quiet_until)
        )
        is_single = not (is_timed or is_listed or is_filled)
        schedule = Schedule(self.send_at.data, self.send_by.data, quiet_from, quiet_until)
        return campaign_quotes.Draft(
            self.sender.data or "",
            self.text.data,
            listed.contacts,
            Schedule() if is_single else schedule,
            is_literal=is_single,
        )


@storefront.blueprint.app_context_processor
def _for_templates() -> dict[str, Any]:
    return {"balance_and_held": _balance_and_held, "placeholder_for": placeholders.for_column}


def _balance_and_held() -> tuple[Decimal, Decimal]:
    """Read the wallet anew, so that its figures are no older than the rest of the page."""
    wallet = buyers.own_wallet()
    customer_lookup.reload_balance(wallet)
    return wallet.balance, postings.held_by_wallet([wallet.id])[wallet.id]


@storefront.page("/account/sms", CUSTOMER, "GET POST", max_mib=list_forms.FORM_MIB)
def sms() -> ResponseReturnValue:
    customer = buyers.sms_wallet()
    form = Draft.posted() if request.method == "POST" else _new_draft(customer)
    if "test" not in request.form:
        del form.test_to
    is_valid, listed = form.accepted(), Listed([])
    if form.asks_to_read:
        with form.refusals():
            try:
                listed = form.read(customer.id)
            except Ambiguous as question:
                return form.ask(question)
            if saved := form.chosen_list(customer.id):
                listed = Listed.of(saved_lists.contacts_of(saved)).followed_by(listed)
            list_forms.refuse_if_empty(listed)
            if (is_valid or form.errors.keys() == {"test_to"}) and "change" not in request.form:
                return _send_or_review(customer, form, listed)
    form.sender.choices = {
        sender.address: sender.address for sender in senders.for_customer(customer.id)
    }
    lists = {saved.id: saved.name for saved in saved_items.by_name(SavedList, customer.id)}
    form.saved_list.choices = {"": _("None"), **lists}
    return render_template(
        "storefront/sms/compose.html",
        form=form,
        remarks=listed.remarks + (listed.reading.remarks if listed.reading else []),
        templates=saved_items.by_name(SmsTemplate, customer.id),
        left_today=senders.left_today(customer.id),
        max_recipients=recipient_lists.MAX_RECIPIENTS,
    )


def _new_draft(customer: Customer) -> Draft:
    """Return the form with the list and template that were picked, and the latest quiet hours."""
    template = saved_items.find(SmsTemplate, query_arg("template"), customer_id=customer.id)
    latest = campaign_lookup.latest(customer.id)
    quiet = {
        name: f"{clock:%H:%M}"
        for name in ("quiet_from", "quiet_until")
        if (clock := getattr(latest, name, None)) is not None
    }
    return Draft(saved_list=query_arg("list"), text=template and template.text, **quiet)


def _send_or_review(customer: Customer, form: Draft, listed: Listed) -> ResponseReturnValue:
    """Send at the price that the customer agreed to, or else show the review page.

    A single SMS needs no review if the form showed its price and no warning.
    """
    wallet, draft = Wallet(customer.id, customer.email), form.as_campaign(listed)
    unfilled = sms_quotes.placeholders(draft.text) if draft.is_literal else []
    agreed = _amount("agreed")
    if agreed is None and draft.is_literal and not listed.reading and not unfilled:
        agreed = _amount("shown")
    is_typed = not (listed.reading or form.saved_list.data)
    if "test" in request.form:
        _send_test(wallet, form, draft)
    elif agreed is not None and (is_typed or form.is_as_shown(listed)):
        with form.refusals():
            list_forms.remember(customer.id, listed)
            return _send(wallet, form, draft, agreed)
    quote = campaign_queue.checked_quote(wallet, draft)
    if draft.is_literal and quote.skipped and not listed.reading:
        raise Invalid(quote.skipped[0].why, field="to")
    return render_template(
        "storefront/sms/review.html",
        form=form,
        test_to=form.test_to or Draft(test_to=customer.phone).test_to,
        listed=listed,
        digest=list_forms.digest(listed),
        draft=draft,
        quote=quote,
        gaps=unfilled,
        starts_at=campaign_queue.later_start(draft),
        available=postings.available(wallet.id),
        left_today=senders.left_today(wallet.id),
    )


def _amount(name: str) -> Decimal | None:
    text = request.form.get(name, "")
    is_plain = len(text) < 25 and text.isascii() and text.replace(".", "", 1).isdigit()
    return Decimal(text) if is_plain else None


def _send(
    wallet: Wallet, form: Draft, draft: campaign_quotes.Draft, agreed: Decimal
) -> ResponseReturnValue:
    event_id = visitors.form_event_id()
    if draft.is_literal:
        to = draft.contacts[0].entry
        message = sms_queue.accept(
            event_id, wallet, draft.sender, to, draft.text, "shop", agreed=agreed
        )
        return done(None, url_for(".sms_conversation", message_id=message.id))
    campaign = campaign_queue.accept(event_id, wallet, draft, "shop", agreed=agreed)
    if saved := form.chosen_list(wallet.id):
        saved_lists.mark_used(saved)
    return done(None, url_for(".sms_campaign", campaign_id=campaign.id))


def _send_test(wallet: Wallet, form: Draft, draft: campaign_quotes.Draft) -> None:
    if not form.test_to.data:
        form.refuse(_("Fill this in."), "test_to")
        return
    with form.refusals():
        event_id = visitors.form_event_id()
        message = campaign_queue.send_test(event_id, wallet, draft, form.test_to.data, "shop")
        flash(_("The test is on its way to %(number)s.", number=message.recipient), "good")


@storefront.page("/account/sms/meter", CUSTOMER, "POST", max_mib=list_forms.FORM_MIB)
def sms_meter() -> str:
    """Show the number of segments and the price of the SMS that is being typed."""
    customer, form = buyers.sms_wallet(), Draft.posted()
    is_begun = bool(request.form.get("text", "").strip())
    error = next(iter(form.text.process_errors if is_begun else ()), None)
    listed, quote, is_single = Listed([]), None, False
    try:
        if len(typed := form.to.data or "") <= READ_WHILE_TYPING and not form.saved_list.data:
            listed = recipient_lists.pasted(
                typed, recall=list_forms.saved_choices(customer.id).recall
            )
        if form.text.data:
            is_single = len(listed.entries) == 1 and form.as_campaign(listed).is_literal
            is_exact = is_single or not placeholders.Text(form.text.data).is_personal
            priced = listed.entries if is_exact and not listed.entries[PRICED_WHILE_TYPING:] else []
            wallet = Wallet(customer.id, customer.email)
            quote = sms_quotes.quote(wallet, form.sender.data or "", priced, form.text.data)
    except Ambiguous:
        error = _("The next step asks how to read this list.")
    except Refusal as refusal:
        error = refusal_text(refusal)
    return render_template(
        "storefront/sms/meter.html",
        listed=listed,
        quote=quote,
        is_single=is_single,
        fault=error,
        left_today=senders.left_today(customer.id) if quote else None,
    )
