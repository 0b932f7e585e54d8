from playwright.sync_api import expect

from services.ledger.ledger_totals import FEW
from tests.support.ledger_rows import add_wallets, post_history
from tests.support.shop import ANNA
from tests.support.visitors import staff


def test_repeats_appear_on_the_list_and_the_dashboard_without_a_reload(shop, tabs):
    finance = staff(shop, "finance")
    events, dashboard = (
        tabs.open(f"{finance.origin}/console/{path}", finance) for path in ("events", "")
    )
    events.get_by_label("Event id").fill("half typed")
    signed = shop.success("tx-1", key="evt-1", sku="card", email=ANNA)

    for count in (1, 2, 3):
        shop.hook(signed)
        expect(events.locator("#arrivals tbody tr")).to_have_count(count)

    expect(events.get_by_label("Event id")).to_have_value("half typed")
    expect(dashboard.get_by_text("1 event was notified more than twice")).to_be_visible()
    dashboard.get_by_role("button", name="Dismiss").click()
    expect(dashboard.get_by_text("comes back with the next repeat")).to_be_visible()
    shop.hook(signed)
    dashboard.get_by_role("link", name="pay:evt-1").click()
    dashboard.locator("summary").first.click()
    expect(dashboard.locator("pre").first).to_contain_text('"tx-1"')


def test_the_sums_of_a_long_ledger_arrive_by_themselves(shop, tabs):
    post_history(shop, FEW + 1), add_wallets(shop, FEW)
    finance = staff(shop, "finance")

    page = tabs.open(f"{finance.origin}/console/ledger", finance)

    expect(page.locator("#totals td").last).to_have_text("+PLN 5,001.00")
    expect(page.locator("#owed .figure").first).to_have_text("PLN 10,000.00")
