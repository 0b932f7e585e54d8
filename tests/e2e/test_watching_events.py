from playwright.sync_api import expect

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
    dashboard.get_by_role("link", name="pay:evt-1").click()
    dashboard.locator("summary").first.click()
    expect(dashboard.locator("pre").first).to_contain_text('"tx-1"')
