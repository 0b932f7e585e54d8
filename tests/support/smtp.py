"""A real SMTP server on loopback. It takes mail only from a client that has signed in."""

import email
import email.policy
import re

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from models import db
from providers.smtp import SmtpServer
from services.mail import own_server
from tests.support.installation import free_port
from tests.support.waiting import eventually

USER, PASSWORD = "shop", "sample/smtp password"


class SmtpStandIn:
    def __init__(self, tls=None):
        self.port, self.mails, self.refusals, self.answer = free_port(), [], 0, None
        self.url = f"smtp://{USER}:sample%2Fsmtp%20password@127.0.0.1:{self.port}"
        self._server = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            ready_timeout=60,
            tls_context=tls,
            auth_require_tls=bool(tls),
            authenticator=lambda *given: AuthResult(
                success=(given[-1].login, given[-1].password) == (USER.encode(), PASSWORD.encode()),
                handled=False,
            ),
        )

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 Authentication required"
        if self.answer:
            self.refusals += 1
            return self.answer
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients, mail.text = envelope.rcpt_tos, mail.get_body("plain").get_content()
        mail.links = re.findall(r"http://\S+", mail.text)
        self.mails.append(mail)
        return "250 OK"

    def attach(self, shop):
        server = SmtpServer(
            host="127.0.0.1", port=self.port, security="none", username=USER, password=PASSWORD
        )
        with shop.scope():
            own_server.change(server)
            db.session.commit()

    def mail(self, number=1):
        """Waits for it."""
        eventually(lambda: len(self.mails) >= number)
        return self.mails[number - 1]


def all_sent(shop):
    eventually(lambda: not shop.sql("SELECT FROM mails WHERE {mine} AND status = 'pending'"))
