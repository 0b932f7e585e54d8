from functools import partial

from tests.support.buying import check_out
from tests.support.shop import ANNA
from tests.support.smtp import all_sent
from tests.support.visitors import staff, stranger
from tests.support.waiting import at_once


def test_an_answer_is_mailed_once_and_shown_on_the_orders_page(shop, smtp):
    smtp.attach(shop)
    page = check_out(stranger(shop)).submit("Send", text="How do I pay?")
    thread = staff(shop, "agent").get("/console/inbox").follow(ANNA)

    at_once([partial(thread.submit, "Send", text="<i>Like</i> this.")] * 4)

    all_sent(shop)
    [mail] = smtp.mails
    assert (mail.recipients, mail.text.splitlines()[0]) == ([ANNA], "<i>Like</i> this.")
    seen = stranger(shop).get(mail.links[0])
    assert (seen.path, seen.texts(".said")) == (page.path, ["How do I pay?", "<i>Like</i> this."])
    assert "agent@example.com" not in seen.response.text


def test_an_answer_comes_in_the_language_of_the_question(shop, smtp):
    smtp.attach(shop)
    stranger(shop, "pl").post("/contact", email=ANNA, text="Pytanie")

    staff(shop).get("/console/inbox").follow(ANNA).submit("Send", text="Tak")

    assert (smtp.mail()["Subject"], smtp.mail().links) == (
        "Sample shop: odpowiedź na Twoją wiadomość",
        [],
    )


def test_of_two_who_answer_at_once_the_second_is_told_and_keeps_the_draft(shop):
    stranger(shop).post("/contact", email=ANNA, text="A question")
    tabs = [staff(shop, role).get("/console/inbox").follow(ANNA) for role in ("agent", "owner")]

    pages = at_once([partial(tab.submit, "Send", text="A draft") for tab in tabs])

    [warned] = [page for page in pages if "has answered meanwhile" in page]
    assert (warned.typed("text"), len(shop.threads()[0]["lines"])) == ("A draft", 2)
    warned.submit("Send")
    authors = {line["author"] for line in shop.threads()[0]["lines"]}
    assert authors == {None, "agent@example.com", "owner@example.com"}
