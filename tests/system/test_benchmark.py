"""The benchmark's own logic. Nothing here is timed, and nothing needs the peer."""

import re
from datetime import timedelta
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from bench import chart, floors, load, memory, stripe
from bench.figures import Figure, Target, ratios, table
from bench.installation import installed
from bench.market import Market
from bench.sellers import new_seller
from bench.selling import crowd
from bench.waiting import Failure


@pytest.mark.parametrize(
    ("values", "target", "worst", "met"),
    [
        ([10, 100], Target("≤", 100), 100, True),
        ([10, 10, 101], Target("≤", 100), 101, False),
        ([1, 7, 9], Target("≥", 7, "median"), 1, True),
        ([6, 6.9, 90], Target("≥", 7, "median"), 6, False),
        ([1] * 99 + [999], Target("≤", 250, "p99"), 999, True),
        ([1] * 98 + [999] * 2, Target("≤", 250, "p99"), 999, False),
        ([1, 1, 1], Target("=", 1), 1, True),
        ([1, 0, 1], Target("=", 1), 0, False),
        ([1, 2, 1], Target("=", 1), 2, False),
    ],
)
def test_a_verdict_follows_its_target(values, target, worst, met):
    figure = Figure("Sample", "ms", values, target)
    assert (figure.worst, figure.met, figure.as_json()["met"]) == (worst, met, met)
    assert ("MISSED" in table([figure])) is not met


def test_ratios_pair_the_figures_of_one_run():
    ours, theirs = Figure("", "per_s", [10, 40]), Figure("", "per_s", [5, 10])
    assert ratios(ours, theirs) == [2, 4]
    assert (ours.worst, ours.met) == (10, None)


def test_memory_may_grow_only_in_the_first_quarter():
    assert memory.growth_percent([100, 300, 400, 400, 400, 400, 400, 400]) == 0
    assert memory.growth_percent([400, 400, 400, 400, 450, 450, 500, 500]) == 25


def test_order_of_arrival_counts_every_pair_of_guests():
    times = [(4, 14), (1, 12), (2, 13), (3, 11), (5, 15)]
    guests = [SimpleNamespace(arrived_at=came, let_in_at=let_in) for came, let_in in times]

    assert crowd.share_in_order(guests) == 80


def test_the_charts_bars_are_to_scale():
    figures = [
        Figure("", "per_s", [300, 400, 900], side_by_side=("A & B", "PaidOnce")),
        Figure("", "per_s", [100], side_by_side=("A & B", "dj-stripe")),
        Figure("Not charted", "per_s", [5000]),
    ]
    _background, *bars = ElementTree.fromstring(chart.svg(figures)).findall("{*}rect")
    assert [int(bar.get("width")) for bar in bars] == [chart.LONGEST_BAR, chart.LONGEST_BAR // 4]


@pytest.fixture(scope="module")
def market():
    with installed() as installation:
        yield Market(installation)


def orphans(database):
    """Rows that a foreign key would have refused, since copies are written without that check."""
    keys = "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint"
    found = []
    for child, key in database.execute(f"{keys} WHERE contype = 'f'").fetchall():
        ours, parent, theirs = re.match(r"FOREIGN KEY (.+) REFERENCES (\w+)(\(.+?\))", key).groups()
        wanted = f"SELECT {ours[1:-1]} FROM {child} WHERE {ours} IS NOT NULL"
        if database.execute(f"{wanted} EXCEPT SELECT {theirs[1:-1]} FROM {parent}").rowcount:
            found.append((child, key))
    return found


def test_copied_history_is_whole_sales_in_clean_books(market):
    installation = market.installation
    large, small = new_seller(installation, "large"), new_seller(installation, "small")
    with installation.workers_stopped():
        market.seed_data.history([large, large, small], 30, timedelta(days=30))

    assert (large.sales, small.sales) == (20, 10)
    large.check_books()
    small.check_books()
    assert {
        "attempts",
        "mails",
        "outbox",
        "thread_words",
        "checkouts",
    } < market.seed_data.sold.keys()
    for name, rows in market.seed_data.sold.items():
        count = installation.value(f"SELECT count(*) FROM {name} WHERE tenant_id = %s", small.id)
        assert count == 10 * len(rows) + (20 if name == "codes" else 0), name
    assert orphans(installation.database) == []
    assert installation.value("SELECT bool_and(indisvalid AND indisready) FROM pg_index")
    days = "SELECT count(DISTINCT posted_at::date) FROM ledger WHERE tenant_id = %s"
    assert installation.value(days, small.id) == 10
    large.send(market.payments(3, large))
    large.check_books()


def test_copied_orders_are_sold_once_whatever_stripe_sends(market):
    seller = new_seller(market.installation, "busy")
    purchases = market.seed_data.orders(seller, 6)
    bodies = [body for purchase in purchases[1:] for body in stripe.all_events(purchase)]
    seller.send(seller.notifications(bodies, sales=5))
    answers = load.burst(market.installation.port, seller.payments(purchases[:1], copies=10))

    assert answers.outcomes == {"accepted": 1, "duplicate": 9}
    with pytest.raises(Failure, match="should be accepted"):
        answers.all("accepted")
    seller.check_books()
    buyers = "SELECT count(DISTINCT contact) FROM crm_entries WHERE tenant_id = %s"
    assert market.installation.value(buyers, seller.id) == 6
    assert orphans(market.installation.database) == []


def test_stopped_workers_settle_nothing_and_pgbench_leaves_nothing(market):
    seller, floor = (new_seller(market.installation, slug) for slug in ("stopped", "floor"))
    with market.installation.workers_stopped():
        seller.send(market.payments(4, seller))
        assert floors.pgbench(floor, 16) > 0
        assert seller.backlog() == 4
    seller.check_books()
    floor.check_books()


@pytest.mark.parametrize(
    ("slug", "damage", "told"),
    [
        ("unheard", "DELETE FROM crm_entries", "0 CRM entries, not 2"),
        ("unbalanced", "UPDATE customers SET balance = 1", "balance, cus_"),
    ],
)
def test_wrong_books_are_an_error(market, slug, damage, told):
    seller = new_seller(market.installation, slug)
    seller.send(market.payments(2, seller))
    seller.check_books()
    market.installation.database.execute(f"{damage} WHERE tenant_id = %s", [seller.id])
    with pytest.raises(Failure, match=told):
        seller.check_books()
