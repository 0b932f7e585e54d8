"""Opens threads in the console's support inbox, and reads its pages as an agent would."""

from tests.support.buying import bought, order_id
from tests.support.shop import ANNA, THEIR_NUMBER
from tests.support.texting import SUPPORT_LINE
from tests.support.visitors import stranger


def texted(sms, text="A question", sender=THEIR_NUMBER):
    """The path of the thread in which an SMS to the support line ends up."""
    return f"/console/inbox/{sms.receive(text, sender, SUPPORT_LINE)['thread_id']}"


def written(shop, text="A question", email=ANNA):
    """The path of the thread that the contact form opens."""
    assert stranger(shop).post("/contact", email=email, text=text).status == 200
    return f"/console/inbox/{shop.all('/threads')[-1]['id']}"


def ordered(shop, email=ANNA):
    """A guest's page of a delivered order, and the path of its thread."""
    page = bought(shop, stranger(shop), email=email)
    [thread] = [row for row in shop.all("/threads") if row["order"] == order_id(page)]
    return page, f"/console/inbox/{thread['id']}"


def listed(visitor, **view):
    page = visitor.get("/console/inbox", params=view)
    assert page.status == 200, page
    return page.texts("a.thread .who")


def polled(page, **asked):
    """What the page's script gets next."""
    asked = {"seen": page.html.select_one("#state")["data-seen"]} | asked
    return page.visitor.get(page.url, params=asked, headers={"HX-Request": "true"}, follow=False)


def seen(page):
    """What the page's script does once its tab is in view."""
    state = page.html.select_one("#state")
    fields = {field["name"]: field["value"] for field in state.select("input")}
    assert page.visitor.request("POST", state["action"], data=fields).status == 204


def unread(visitor, **view):
    """The list's unread marks, by contact."""
    rows = visitor.get("/console/inbox", params=view).html.select("a.thread.unread")
    return {
        row.select_one(".who").get_text(strip=True): int(row.select_one(".new").get_text())
        for row in rows
    }


def system_lines(visitor, path):
    """What the shop itself has written into a thread."""
    return visitor.get(path).texts(".system > p:first-child")
