"""Compares the books and the CRM's writes with the model."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from chaos import model
from chaos.books import Books, Key
from chaos.model import Cause, Effect
from chaos.outside import Write
from chaos.stories import Notice, Story
from chaos.storm import Record


class Difference(NamedTuple):
    kind: str
    detail: str


def differences(record: Record, books: Books) -> list[Difference]:
    return list(_Comparison(record, books))


def _plot(story: Story, stored: list[Notice]) -> model.Plot:
    def earlier_than(late: Notice) -> frozenset[int]:
        return frozenset(
            n
            for n, notice in enumerate(stored)
            if notice.fact.payment == late.fact.payment
            and notice.first_heard
            and notice.first_heard < (late.first_sent or 0)
        )

    facts, earlier = tuple(notice.fact for notice in stored), tuple(map(earlier_than, stored))
    return model.Plot(story.way, story.total, story.quantity, facts, earlier)


class _Comparison:
    def __init__(self, record: Record, books: Books) -> None:
        self._record, self._books = record, books
        self._writes: defaultdict[Key, list[Write]] = defaultdict(list)
        for write in record.writes:
            self._writes[write.tenant, write.event_id].append(write)
        # What the stories so far account for.
        self._events: set[Key] = set()
        self._orders: set[Key] = set()
        self._balances: defaultdict[Key, Decimal] = defaultdict(Decimal)
        self._sold: Counter[Key] = Counter()

    def __iter__(self) -> Iterator[Difference]:
        yield from (Difference("run", mishap) for mishap in self._record.mishaps)
        for story in self._record.stories:
            for kind, detail in self._story(story):
                yield Difference(kind, f"{story.tenant}, {story.way} {story.name}: {detail}")
        yield from self._unexpected_rows()
        yield from self._wallets()
        yield from self._codes()
        yield from self._crm()

    def _story(self, story: Story) -> Iterator[Difference]:
        stored: list[Notice] = []
        for notice in story.notices:
            event_id = story.event_id(notice)
            events = self._books.events.get((story.tenant, event_id), [])
            if notice.first_heard and not events:
                yield Difference("event", f"{event_id} had its 200, and is lost")
            if len(events) > 1 or notice.accepted > 1:
                yield Difference("event", f"{event_id} was accepted more than once")
            # Without a 200 it may have been stored or not, unless it was never sent whole.
            if notice.first_heard or (events and notice.first_sent):
                stored.append(notice)

        order_id = self._order_of(story)
        order = self._books.orders.get((story.tenant, order_id or ""), {"codes": []})
        self._orders.add((story.tenant, order_id or ""))
        causes: dict[Cause, str] = {
            n: story.event_id(stored_notice) for n, stored_notice in enumerate(stored)
        }
        causes |= {"api": f"api:tenant:{story.name}"} if story.calls else {}
        causes |= {verb: f"system:{verb}:{order_id}" for verb in ("serve", "expire") if order_id}
        found = {
            cause: self._effect((story.tenant, cause_id)) for cause, cause_id in causes.items()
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
            model.endings(_plot(story, stored)), key=lambda ending: len(departures(ending))
        )
        yield from departures(nearest)
        codes = self._account_for(story, nearest)
        if len(order["codes"]) != codes:
            yield Difference("codes", f"the order shows {order['codes']}, and {codes} are due")
        promised = (order_id, tuple(order["codes"]) if story.way == "wallet" else ())
        if story.calls and story.answers != {promised}:
            yield Difference("order", f"its key was answered with {story.answers}, not {promised}")
        for event_id in causes.values():
            yield from self._check_event(story, order_id, event_id)

    def _order_of(self, story: Story) -> str | None:
        if story.way != "direct":
            return story.order_id
        transaction = story.tenant, story.transaction(story.notices[0].fact)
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

    def _account_for(self, story: Story, ending: model.Ending) -> int:
        """Add an ending to the expected balances and sales, and return its number of codes."""
        for _, effect in ending.effects:
            for kind, amount in effect.ledger:
                signed = amount if kind in model.INTO_THE_WALLET else -amount
                self._balances[story.tenant, story.email] += signed
        codes = sum(effect.codes for _, effect in ending.effects)
        self._sold[story.tenant, story.sku] += codes
        return codes

    def _check_event(
        self, story: Story, order_id: str | None, event_id: str
    ) -> Iterator[Difference]:
        """Check that an event is finished, with its rows in the right wallet, order and thread."""
        books, event = self._books, (story.tenant, event_id)
        self._events.add(event)
        may_wait = not any(
            notice.fact.kind == "success" and (story.tenant, story.event_id(notice)) in books.events
            for notice in story.notices
        )
        for event_row in books.events.get(event, []):
            if event_row.status != "settled" and not (event_row.status == "waiting" and may_wait):
                yield Difference("event", f"{event_id} is {event_row.status}")
        if any(row.email != story.email for row in books.ledger.get(event, [])):
            yield Difference("ledger", f"{event_id} posted to another's wallet")
        if any(delivery.order_id != order_id for delivery in books.deliveries.get(event, [])):
            yield Difference("codes", f"{event_id} delivered to another order")
        for line in books.lines.get(event, []):
            if line.order_id != order_id or (story.way == "sms" and line.text != story.text):
                yield Difference("lines", f"{event_id} wrote another's line: {line.text}")

    def _unexpected_rows(self) -> Iterator[Difference]:
        """Report the events and orders that no story accounts for."""
        books = self._books
        mentions = (books.events, books.ledger, books.deliveries, books.lines, books.timeline)
        for event in set(self._writes).union(*mentions) - self._events:
            yield Difference("event", f"{event} was never sent")
        for order in books.orders.keys() - self._orders:
            yield Difference("order", f"{order} was never placed")

    def _wallets(self) -> Iterator[Difference]:
        for owner in self._books.wallets.keys() | self._balances.keys():
            found = [
                (wallet.balance, wallet.holds) for wallet in self._books.wallets.get(owner, [])
            ]
            if (found or [(0, 0)]) != [(due := self._balances[owner], 0)]:
                yield Difference("wallet", f"{owner} has (balance, holds) {found}, not {due}, 0")

    def _codes(self) -> Iterator[Difference]:
        unsold = {product: codes.copy() for product, codes in self._record.stocked.items()}
        for (tenant, order_id), order in self._books.orders.items():
            shelf = unsold[tenant, order["lines"][0]["sku"]]
            for code in order["codes"]:
                if code not in shelf:
                    yield Difference("codes", f"{order_id} got {code}, which was not on its shelf")
                shelf.discard(code)
        for product, codes in self._record.stocked.items():
            left, due = self._books.in_stock[product], len(codes) - self._sold[product]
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
