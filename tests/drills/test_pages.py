from services.drills import full_drill_queue
from services.drills.drill_checks import CHECKS
from tests.support import banking
from tests.support.operators import operator
from tests.support.visitors import staff
from tests.support.waiting import at_once, eventually


def test_finance_drills_a_connection_and_downloads_the_report(shop):
    sale, finance = shop.settled(shop.buy("tx-1", key="<b>evt")), staff(shop, "finance")

    page = finance.get("/console/drills").submit("Run the drill: pay")

    assert "Passed. The gate knew the request as a duplicate" in page
    report = page.follow("Download the report")
    assert "attachment" in report.headers["Content-Disposition"]
    assert all(f"pay:<b>evt · {row_id}" in report for row_id in sale["ledger_ids"])
    assert "What was not tested" in report
    assert not report.html.select("link, script, img, a, b")
    assert "pay:<b>evt · finance@example.com" in finance.get("/console/drills")
    assert shop.event(sale["id"]) == sale | {"attempts": 2}


def test_a_connection_with_nothing_to_replay_says_why(shop):
    banking.connect(shop)
    shop.top_up("10")

    page = staff(shop).get("/console/drills").submit("Run the drill: pay")

    assert "A top-up is no debit" in page
    assert "Staff record its payments, so there is no request to replay." in page
    assert "Past drills" not in page


def test_more_drills_at_once_than_database_connections_all_pass(shop):
    shop.settled(shop.buy("tx-1"))
    page = staff(shop).get("/console/drills")

    answers = at_once([lambda: page.submit("Run the drill: pay")] * 24)

    assert ["Passed." in answer for answer in answers] == [True] * 24
    assert shop.sql("SELECT count(*) FROM drills WHERE {mine} AND ok") == [(24,)]


def test_the_operator_starts_one_full_drill_and_a_worker_runs_it(installation):
    visitor = operator(installation)
    eventually(lambda: not installation.sql("SELECT FROM full_drills WHERE status = 'open'"), 120)
    form = visitor.get("/operator/drills")
    assert form.submit("Run the full drill", seed="x").fault("seed")

    pages = at_once([lambda: form.submit("Run the full drill", seed="41")] * 2)

    assert any("already under way" in page for page in pages)
    assert installation.sql("SELECT count(*) FROM full_drills WHERE seed = 41") == [(1,)]
    ended = "SELECT slug FROM full_drills WHERE seed = 41 AND status <> 'open'"
    [(slug,)] = eventually(lambda: installation.sql(ended), 120)
    page = visitor.get("/operator/drills")
    assert page.texts(f"[aria-label={slug}] td .badge") == ["Passed"] * len(CHECKS), page.text
    assert "Suspended" in page.follow(slug)


def test_a_full_drill_whose_worker_died_is_closed_and_its_tenant_suspended(shop, installation):
    visitor = operator(installation)
    eventually(lambda: not installation.sql("SELECT FROM full_drills WHERE status = 'open'"), 120)
    installation.sql("UPDATE tenants SET is_drill = true WHERE id = %s", shop.id)
    installation.sql(
        """
        INSERT INTO full_drills (tenant_id, slug, seed, actor, started_at)
        SELECT id, %s, 1, 'somebody', now() - %s FROM tenants WHERE slug = '_operators'
        """,
        *(shop.slug, full_drill_queue.ABANDONED_AFTER),
    )

    eventually(lambda: "Its worker was stopped" in visitor.get("/operator/drills"))

    assert shop.request("GET", "/orders").status_code == 403
