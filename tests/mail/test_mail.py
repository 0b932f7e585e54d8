import ssl
from email.message import EmailMessage

import pytest
import trustme

from providers.adapter import CallFailed
from providers.smtp import SmtpServer
from tests.support import smtp as stand_in
from tests.support.buying import bought
from tests.support.shop import ANNA, Shop
from tests.support.smtp import SmtpStandIn, all_sent
from tests.support.visitors import staff, stranger
from tests.support.waiting import at_once, eventually


@pytest.mark.parametrize(
    "answer",
    [
        "451 Try again later",
        "530 Authentication required",
        "550 5.7.1 Denied",
        "550 Relaying denied",
    ],
)
def test_a_refusing_server_delays_the_mail_and_nothing_else(shop, smtp, answer):
    smtp.attach(shop)
    smtp.answer = answer
    signed = shop.success("tx-1", sku="card", email=ANNA)

    assert {answer.status_code for answer in at_once([lambda: shop.hook(signed)] * 5)} == {200}
    eventually(lambda: smtp.refusals)
    assert shop.in_stock() == 4
    smtp.answer = None

    all_sent(shop)
    assert [(mail.recipients, "CODE-1" in mail.text) for mail in smtp.mails] == [([ANNA], True)]
    assert "CODE-1" not in str(shop.sql("SELECT m::text FROM mails m WHERE {mine}"))


def test_an_address_that_does_not_exist_fails_for_staff_to_see(shop, smtp):
    smtp.attach(shop)
    smtp.answer = "550 No such mailbox"

    shop.buy("tx-1")

    eventually(lambda: smtp.refusals)
    all_sent(shop)
    owner = staff(shop)
    assert "Failed 550 No such mailbox" in owner.get("/console/mail")
    smtp.answer = None
    owner.get("/console/settings/mail").submit("Save")
    assert "CODE-1" in smtp.mail().text


def test_a_domain_with_its_own_letters_is_not_turned_into_another(shop, smtp):
    smtp.attach(shop)

    shop.buy("tx-1", email="anna@straße.example.com")

    assert smtp.mail().recipients == ["anna@xn--strae-oqa.example.com"]


def test_an_api_caller_can_keep_the_codes_out_of_the_mail(shop):
    shop.top_up("100")

    shop.place(pay_with="wallet", mail_codes=False)
    mailed = shop.place(pay_with="wallet")

    assert shop.sql("SELECT order_id FROM mails WHERE {mine}") == [(mailed,)]


def test_mail_bears_the_shops_name_and_users_text_stays_text(make_shop, smtp):
    shop = make_shop(name='Çiçek "<Shop>", Bcc: x@example.com', stock=0)
    shop.add_codes("<b>&amp;  1")
    page = staff(shop).get("/console/settings/mail")
    server = {"host": "127.0.0.1", "port": smtp.port, "security": "none", "username": stand_in.USER}
    page.submit("Save", sender_address="codes@example.org", password=stand_in.PASSWORD, **server)

    bought(shop, stranger(shop))

    mail = smtp.mail()
    [sender] = mail["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (
        'Çiçek "<Shop>", Bcc: x@example.com',
        "codes@example.org",
    )
    assert mail.recipients == [ANNA]
    assert "<b>&amp;  1" in mail.text
    assert "&lt;b&gt;&amp;amp;  1" in mail.get_body("html").get_content()
    assert "paidonce" not in (mail.as_string() + mail.text).lower()


def test_a_stored_password_is_never_shown_or_sent_to_another_host(shop, smtp):
    smtp.attach(shop)
    page = staff(shop).get("/console/settings/mail")
    assert stand_in.PASSWORD not in page.response.text

    assert page.submit("Save", host="localhost").fault("password")
    page.submit("Save", sender_name="Codes").submit("Send me a test mail")

    assert smtp.mail()["From"].addresses[0].display_name == "Codes"


def test_only_a_test_shops_mail_can_be_read_and_that_is_on_record(shop, make_shop):
    live = make_shop(live=True)
    for tenant in (shop, live):
        tenant.settled(tenant.buy("tx-1"))
    owner, [(live_mail,)] = staff(shop), live.sql("SELECT id FROM mails WHERE {mine}")

    assert "CODE-1" in owner.get("/console/mail").follow("Codes")
    assert "Read a mail to" in owner.get("/console/activity?kind=code")
    assert staff(live).get(f"/console/mail/{live_mail}").status == 404


def test_the_installations_server_speaks_for_no_foreign_domain(own_installation, smtp):
    own_installation.up(PAIDONCE_SMTP_URL=smtp.url, PAIDONCE_MAIL_FROM="shops@example.net")
    shop = Shop(own_installation)
    page = staff(shop).get("/console/settings/mail")

    assert page.submit("Save", sender_address="boss@example.org").fault("sender_address")
    assert "private" in page.submit("Save", host="127.0.0.1", port=smtp.port).fault("host")
    shop.buy("tx-1")
    assert smtp.mail()["From"] == "Sample shop <shops@example.net>"

    smtp.attach(shop)  # As if its name had come to point at this machine later.
    shop.buy("tx-2")
    eventually(
        lambda: shop.sql("SELECT FROM mails WHERE {mine} AND strpos(last_error, 'private') > 0")
    )
    assert len(smtp.mails) == 1


def test_starttls_checks_the_certificate_and_is_never_skipped(smtp, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("mail.example.com").configure_cert(context)
    message = EmailMessage()
    message["From"] = message["To"] = ANNA
    message.set_content("Hello")

    def send(host, port):
        login = {"username": stand_in.USER, "password": stand_in.PASSWORD}
        SmtpServer(host=host, port=port, security="starttls", **login).send(message, "127.0.0.1")

    with SmtpStandIn(context) as secure:
        with pytest.raises(CallFailed, match="certificate"):
            send("mail.example.com", secure.port)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(CallFailed, match="mismatch"):
            send("other.example.com", secure.port)
        with pytest.raises(CallFailed, match="STARTTLS"):
            send("mail.example.com", smtp.port)
        send("mail.example.com", secure.port)

        assert (len(secure.mails), smtp.mails) == (1, [])
