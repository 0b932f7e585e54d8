"""Compares the books, the CRM's writes and the suppliers' charges with the model."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import starmap
from typing import Any, NamedTuple

from chaos import checkout_model, model, resale_model
from chaos.books import Books, Key
from chaos.installation import Installation
from chaos.model import Cause, Effect
from chaos.outside import Write
from chaos.scenarios import RESALE_PRICES, TENANTS, Scenario, WebhookEvent
from chaos.storm import Record


class Difference(NamedTuple):
    kind: str
    detail: str


def differences(record: Record, books: Books) -> list[Difference]:
    return list(_Comparison(record, books))


def of_the_audit(installation: Installation) -> list[Difference]:
    return [Difference("audit", str(row)) for row in installation.command("audit")["findings"]]


def _model_inputs(scenario: Scenario, stored: list[WebhookEvent]) -> model.Inputs:
    def earlier_than(late: WebhookEvent) -> frozenset[int]:
        return frozenset(
            n
            for n, webhook in enumerate(stored)
            if webhook.fact.payment == late.fact.payment
            and webhook.first_acknowledged
            and webhook.first_acknowledged < (late.first_sent or 0)
        )

    facts, earlier = tuple(webhook.fact for webhook in stored), tuple(map(earlier_than, stored))
    return model.Inputs(scenario.flow, scenario.total, scenario.quantity, facts, earlier)


class _Comparison:
    def __init__(self, record: Record, books: Books) -> None:
        self._record, self._books = record, books
        self._writes: defaultdict[Key, list[Write]] = defaultdict(list)
        for write in record.writes:
            self._writes[write.tenant, write.event_id].append(write)
        # What the scenarios so far account for.
        self._events: set[Key] = set()
        self._orders: set[Key] = set()
        self._mail_threads: set[Key] = set()
        self._balances: defaultdict[Key, Decimal] = defaultdict(Decimal)
        self._sold: Counter[Key] = Counter()
        self._stocked = {(tenant, sku): set[str]() for tenant in TENANTS for sku in RESALE_PRICES}
        self._stocked |= record.stocked

    def __iter__(self) -> Iterator[Difference]:
        yield from (Difference("run", error) for error in self._record.errors)
        for scenario in self._record.scenarios:
            check = self._mail_thread if scenario.flow == "mail" else self._scenario
            for kind, detail in check(scenario):
                yield Difference(
                    kind, f"{scenario.tenant}, {scenario.flow} {scenario.name}: {detail}"
                )
        yield from self._unexpected_rows()
        yield from self._wallets()
        yield from self._codes()
        yield from self._crm()

    def _scenario(self, scenario: Scenario) -> Iterator[Difference]:
        stored: list[WebhookEvent] = []
        for webhook in scenario.webhooks:
            event_id = scenario.event_id(webhook)
            events = self._books.events.get((scenario.tenant, event_id), [])
            if webhook.first_acknowledged and not events:
                yield Difference("event", f"{event_id} had its 200, and is lost")
            if len(events) > 1 or webhook.accepted > 1:
                yield Difference("event", f"{event_id} was accepted more than once")
            # Without a 200 it may have been stored or not, unless it was never sent whole.
            if webhook.first_acknowledged or (events and webhook.first_sent):
                stored.append(webhook)

        order_id = self._order_of(scenario)
        order = self._books.orders.get((scenario.tenant, order_id or ""), {"codes": []})
        self._orders.add((scenario.tenant, order_id or ""))
        if scenario.connection == "stripe":
            yield from self._checkout(scenario, order)
        if scenario.moods:
            yield from self._resale(scenario, stored, order)
            return
        causes: dict[Cause, str] = {
            n: scenario.event_id(stored_webhook) for n, stored_webhook in enumerate(stored)
        }
        causes |= {"api": f"api:tenant:{scenario.name}"} if scenario.calls else {}
        causes |= {"api": forms[0]} if (forms := self._forms_of(scenario)) else {}
        causes |= {verb: f"system:{verb}:{order_id}" for verb in ("serve", "expire") if order_id}
        found = {
            cause: self._effect((scenario.tenant, cause_id)) for cause, cause_id in causes.items()
        }

        def departures(ending: model.Ending) -> list[Difference]:
            status, effects = order.get("status"), dict(ending.effects)
            wrong = [
                Difference(kind, f"{causes.get(cause, cause)} has {has}, not {due}")
                for cause in found | effects
                for kind, has, due in zip(
                    Effect._fields,
                    found.get(cause, Effect()),
                    effects.get(cause, Effect()),
                    strict=True,
                )
                if has != due
            ]
            if status != ending.order_status:
                wrong.append(Difference("order", f"it is {status}, not {ending.order_status}"))
            return wrong

        nearest = min(
            model.endings(_model_inputs(scenario, stored)),
            key=lambda ending: len(departures(ending)),
        )
        yield from departures(nearest)
        codes = self._account_for(scenario, nearest)
        if len(order["codes"]) != codes:
            yield Difference("codes", f"the order shows {order['codes']}, and {codes} are due")
        promised = (order_id, tuple(order["codes"]) if scenario.flow == "wallet" else ())
        if (scenario.calls or scenario.visit) and scenario.answers != {promised}:
            yield Difference("order", f"its buyer was told {scenario.answers}, not {promised}")
        for event_id in causes.values():
            yield from self._check_event(scenario, order_id, event_id)

    def _checkout(self, scenario: Scenario, order: Any) -> Iterator[Difference]:
        sessions = self._record.sessions.get(scenario.order_id or "", [])
        faults = list(checkout_model.faults_of_sessions(scenario, sessions, self._record.killed_at))
        if scenario.visit:
            faults += checkout_model.faults_of_pages(scenario.visit, order)
        return starmap(Difference, faults)

    def _forms_of(self, scenario: Scenario) -> list[str]:
        """Return the events of the forms that were about the scenario's order."""
        about = self._books.about.get((scenario.tenant, f"order:{scenario.order_id}"), [])
        return [row.id for row in about if row.id.startswith("form:")]

    def _mail_thread(self, scenario: Scenario) -> Iterator[Difference]:
        """Check that each mail is one line with its file, in a thread that has no other mail."""
        books, tenant, threads = self._books, scenario.tenant, set[Key]()
        for mail in scenario.webhooks:
            lines = books.said.get((tenant, mail.text), [])
            allowed = {1} if mail.first_acknowledged else {0, 1} if mail.first_sent else {0}
            if len(lines) not in allowed or mail.accepted > 1:
                yield Difference("mail", f"{mail.key} has {len(lines)} lines, not {allowed}")
            for line in lines:
                threads.add((tenant, line.thread_id))
                yield from self._check_event(scenario, None, line.event_id)
                if (effect := self._effect((tenant, line.event_id))) != model.MAIL:
                    yield Difference("mail", f"{mail.key} has {effect}")
                attached = books.attachments.get((tenant, line.event_id), [])
                files = [books.files[tenant, row.id] for row in attached]
                if files != ([mail.file] if mail.file_bytes else []):
                    yield Difference("mail", f"{mail.key} has other files than were sent")
                if line.contact != scenario.email:
                    yield Difference("thread", f"{mail.key} is in a thread of {line.contact}")
        if len(threads) > 1 or threads & self._mail_threads:
            yield Difference("thread", f"its mails have no one thread of their own: {threads}")
        self._mail_threads |= threads

    def _resale(
        self, scenario: Scenario, stored: list[WebhookEvent], order: Any
    ) -> Iterator[Difference]:
        """Check a scenario whose goods come from a supplier, and account for its rows and codes."""
        books, suppliers, tenant = self._books, self._record.suppliers, scenario.tenant
        if len(placed := {order_id for order_id, _ in scenario.answers}) != 1:
            yield Difference("order", f"its key was answered with {placed}")
            return
        event_ids = [scenario.event_id(webhook) for webhook in stored]
        event_ids += [row.id for row in books.about.get((tenant, f"order:{order['id']}"), [])]
        resale = resale_model.Resale(
            scenario,
            stored,
            suppliers.charges.get(scenario.name, []),
            suppliers.noes.get(scenario.name, {}),
            order,
            [row for event_id in event_ids for row in books.ledger.get((tenant, event_id), [])],
        )
        yield from starmap(Difference, resale_model.faults(resale))
        self._balances[tenant, scenario.email] += resale.balance
        self._sold[tenant, scenario.sku] += len(order["codes"])
        for charge in resale.charges:
            self._stocked[tenant, scenario.sku].update(charge.codes if charge.stands else ())
        for event_id in event_ids:
            yield from self._check_event(scenario, order["id"], event_id)
            effect = self._effect((tenant, event_id))
            allowed = {1} if effect.ledger or effect.codes else {0, 1}
            for kind in ("lines", "timeline", "crm"):
                if getattr(effect, kind) not in allowed:
                    yield Difference(kind, f"{event_id} was not told once: {effect}")

    def _order_of(self, scenario: Scenario) -> str | None:
        if scenario.flow != "direct":
            return scenario.order_id
        transaction = scenario.tenant, scenario.transaction(scenario.webhooks[0].fact)
        return next(
            (payment.order_id for payment in self._books.payments.get(transaction, [])), None
        )

    def _effect(self, event: Key) -> Effect:
        books = self._books
        return Effect(
            ledger=tuple(sorted((row.kind, row.amount) for row in books.ledger.get(event, []))),
            codes=len(books.deliveries.get(event, [])),
            lines=len(books.lines.get(event, [])),
            timeline=len(books.timeline.get(event, [])),
            crm=len(
                {write.webhook_id for write in self._writes.get(event, []) if write.is_answered}
            ),
        )

    def _account_for(self, scenario: Scenario, ending: model.Ending) -> int:
        """Add an ending to the expected balances and sales, and return its number of codes."""
        for _, effect in ending.effects:
            for kind, amount in effect.ledger:
                signed = amount if kind in model.INTO_THE_WALLET else -amount
                self._balances[scenario.tenant, scenario.email] += signed
        codes = sum(effect.codes for _, effect in ending.effects)
        self._sold[scenario.tenant, scenario.sku] += codes
        return codes

    def _check_event(
        self, scenario: Scenario, order_id: str | None, event_id: str
    ) -> Iterator[Difference]:
        """Check that an event is finished, with its rows in the right wallet, order and thread."""
        books, event = self._books, (scenario.tenant, event_id)
        self._events.add(event)
        may_wait = not any(
            webhook.fact.kind == "success"
            and (scenario.tenant, scenario.event_id(webhook)) in books.events
            for webhook in scenario.webhooks
        )
        for event_row in books.events.get(event, []):
            if event_row.status != "settled" and not (event_row.status == "waiting" and may_wait):
                yield Difference("event", f"{event_id} is {event_row.status}")
        if any(row.email != scenario.email for row in books.ledger.get(event, [])):
            yield Difference("ledger", f"{event_id} posted to another's wallet")
        if any(delivery.order_id != order_id for delivery in books.deliveries.get(event, [])):
            yield Difference("codes", f"{event_id} delivered to another order")
        for line in books.lines.get(event, []):
            if line.order_id != order_id or (scenario.flow == "sms" and line.text != scenario.text):
                yield Difference("lines", f"{event_id} wrote another's line: {line.text}")

    def _unexpected_rows(self) -> Iterator[Difference]:
        """Report the events and orders that no scenario accounts for."""
        books = self._books
        mentions = (books.events, books.ledger, books.deliveries, books.lines, books.timeline)
        for event in set(self._writes).union(*mentions) - self._events:
            yield Difference("event", f"{event} was never sent")
        for order in books.orders.keys() - self._orders:
            yield Difference("order", f"{order} was never placed")
        for order_id in self._record.sessions.keys() - {order_id for _, order_id in self._orders}:
            yield Difference("pay page", f"Stripe opened one for {order_id}, which nobody placed")

    def _wallets(self) -> Iterator[Difference]:
        for owner in self._books.wallets.keys() | self._balances.keys():
            found = [
                (wallet.balance, wallet.holds) for wallet in self._books.wallets.get(owner, [])
            ]
            if (found or [(0, 0)]) != [(due := self._balances[owner], 0)]:
                yield Difference("wallet", f"{owner} has (balance, holds) {found}, not {due}, 0")

    def _codes(self) -> Iterator[Difference]:
        unsold = {product: codes.copy() for product, codes in self._stocked.items()}
        for (tenant, order_id), order in self._books.orders.items():
            shelf = unsold[tenant, order["lines"][0]["sku"]]
            for code in order["codes"]:
                if code not in shelf:
                    yield Difference("codes", f"{order_id} got {code}, which was not on its shelf")
                shelf.discard(code)
        for product, codes in self._stocked.items():
            left, due = self._books.in_stock.get(product, 0), len(codes) - self._sold[product]
            if left != due:
                yield Difference("stock", f"{product} has {left} codes left, not {due}")

    def _crm(self) -> Iterator[Difference]:
        if forged := self._record.counts["crm_bad_signatures"]:
            yield Difference("crm", f"{forged} writes were badly signed")
        users = Counter(
            name for writes in self._writes.values() for name in {w.webhook_id for w in writes}
        )
        for event, writes in self._writes.items():
            names = {write.webhook_id for write in writes}
            if sum(users[name] for name in names) > 1:
                yield Difference("crm", f"{event} has no one id of its own: {names}")
            posted = sorted(row.id for row in self._books.ledger.get(event, []))
            if any(sorted(write.ledger_ids) != posted for write in writes):
                yield Difference("crm", f"{event} named other rows than {posted}")
            if any(write.is_early for write in writes):
                yield Difference("crm before ledger", f"the CRM heard of {event} before its commit")
        for event, entries in self._books.timeline.items():
            written_at = min(entry.written_at for entry in entries)
            if any(row.posted_at > written_at for row in self._books.ledger.get(event, [])):
                yield Difference("crm before ledger", f"the timeline had {event} first")
