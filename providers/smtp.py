"""Hands one mail to an SMTP server."""

import contextlib
import re
import smtplib
import socket
import ssl
import threading
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Literal, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel, ValidationError

from providers.adapter import CallFailed
from providers.fields import LOOPBACK_HOSTS, storable

DEADLINE_SECONDS = 20


class MailRefused(CallFailed):
    """The server will never take this mail."""


class SmtpServer(BaseModel):
    host: str
    port: int
    security: Literal["tls", "starttls", "none"]
    username: str | None = None
    password: str | None = None

    def __repr_args__(self) -> list[tuple[str, object]]:
        return [("host", self.host), ("port", self.port)]

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Parse a server's URL. Raises ValueError.

        `smtps://` is TLS. `smtp://` demands STARTTLS unless its host is this machine.
        """
        try:
            parts = urlsplit(url)
            is_local = parts.hostname in LOOPBACK_HOSTS
            security, port = {
                "smtps": ("tls", 465),
                "smtp": ("none", 25) if is_local else ("starttls", 587),
            }[parts.scheme]
            return cls.model_validate(
                {
                    "host": parts.hostname,
                    "port": parts.port or port,
                    "security": parse_qs(parts.query).get("security", [security])[0],
                    "username": parts.username and unquote(parts.username),
                    "password": parts.password and unquote(parts.password),
                }
            )
        except (KeyError, ValueError, ValidationError):
            raise ValueError(
                "must look like smtp://user:password@host:587, with special characters %-escaped"
            ) from None

    def send(self, message: EmailMessage, address: str) -> None:
        """Send a mail by connecting to `address`. Raises CallFailed.

        The certificate must still be that of `host`.
        """
        with self._signed_in(address) as client:
            client.send_message(message)

    def try_signing_in(self) -> None:
        """Connect and sign in, without sending any mail. Raises CallFailed."""
        with self._signed_in(self.host) as client:
            client.ehlo_or_helo_if_needed()

    @contextlib.contextmanager
    def _signed_in(self, address: str) -> Iterator[smtplib.SMTP]:
        client = _Client(self, address)
        # A socket's timeout starts anew with each byte; a server that drips would outlast it.
        watchdog = threading.Timer(DEADLINE_SECONDS, client.hang_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            client.connect(self.host, self.port)
            if self.security == "starttls":
                client.starttls(context=ssl.create_default_context())
            if self.username:
                client.login(self.username, self.password or "")
            yield client
            with contextlib.suppress(OSError):  # It has the mail: no reason to send it again.
                client.quit()
        except smtplib.SMTPRecipientsRefused as error:
            [(status, text)] = error.recipients.values()
            reply = _reply_text(status, text)
            raise (MailRefused if _is_about_the_address(reply) else CallFailed)(reply) from None
        except smtplib.SMTPResponseException as error:
            is_too_large = error.smtp_code == 552
            reply = _reply_text(error.smtp_code, error.smtp_error)
            raise (MailRefused if is_too_large else CallFailed)(reply) from None
        except (OSError, UnicodeError) as error:
            raise CallFailed(f"{self.host}: {storable(str(error))[:200]}") from None
        finally:
            watchdog.cancel()
            client.close()


def _is_about_the_address(answer: str) -> bool:
    """Return whether a refusal blames the recipient's address.

    A server also refuses a recipient when it is we who may not send, and that can be fixed.
    """
    return bool(re.match(r"55[013] (5\.1\.[0-6]\b|(?!\d\.\d))", answer)) and not re.search(
        "(?i)relay|auth|sender", answer
    )


def _reply_text(status: int, text: bytes | str) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f"{status} {storable(words)[:200]}"


class _Client(smtplib.SMTP):
    def __init__(self, server: SmtpServer, address: str) -> None:
        # Our own host's name would otherwise stand in every mail's Received header.
        super().__init__(local_hostname="[127.0.0.1]", timeout=DEADLINE_SECONDS)
        self._server, self._address, self._host = server, address, server.host

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = socket.create_connection((self._address, port), timeout)
        if self._server.security != "tls":
            return plain
        return ssl.create_default_context().wrap_socket(plain, server_hostname=host)

    def hang_up(self) -> None:
        if sock := self.sock:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
