"""A DNS server on loopback, a web process that asks no other, and proving a domain by them."""

import socketserver
import threading
from contextlib import contextmanager

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from tests.support.installation import WebServer, free_port


class NameServer:
    def __init__(self):
        stand_in = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                packet, socket = self.request
                if answer := stand_in.answer(dns.message.from_wire(packet)):
                    socket.sendto(answer.to_wire(), self.client_address)

        self.records = {}
        """By name: TXT values as a zone file has them, or a function of the answer to be sent."""
        self._server = socketserver.ThreadingUDPServer(("127.0.0.1", 0), Handler)
        self.address = "{}:{}".format(*self._server.server_address)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, question):
        [asked], answer = question.question, dns.message.make_response(question)
        known = self.records.get(asked.name.to_text(omit_final_dot=True))
        if callable(known):
            return known(answer)
        if known is None:
            answer.set_rcode(dns.rcode.NXDOMAIN)
        elif known and asked.rdtype == dns.rdatatype.TXT:
            answer.answer.append(dns.rrset.from_text_list(asked.name, 60, "IN", "TXT", known))
        return answer


@contextmanager
def web_that_asks(name_server, installation, base_host):
    """A second web process on the installation's database. A `Visitor` takes what it yields."""
    port = free_port()
    process = installation.serve(
        "web",
        "--processes=1",
        port=port,
        PAIDONCE_DNS_SERVER=name_server.address,
        PAIDONCE_BASE_URL=f"http://{base_host}:{port}",
    )
    try:
        yield WebServer(port)
    finally:
        process.terminate()
        process.wait(60)


DOMAINS_PAGE = "/console/settings/domains"


def add_domain(owner, host):
    """The name and the value of the TXT record that the page asks for."""
    page = owner.get(DOMAINS_PAGE).submit("Add the domain", host=host)
    type, name, value = page.texts(".record code")[-3:]
    assert type == "TXT"
    return name, value


def prove_domain(owner, host, name_server):
    name, value = add_domain(owner, host)
    name_server.records[name] = [*name_server.records.get(name, []), value]
    return owner.get(DOMAINS_PAGE).submit("Verify")
