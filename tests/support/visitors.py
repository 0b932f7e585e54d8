"""A person without scripts: fetches pages over HTTP, and fills in their forms as a browser does."""

import re
from functools import cached_property
from urllib.parse import urljoin, urlsplit

import lxml.html
from bs4 import BeautifulSoup
from lxml.etree import XPath

from models import db
from services.accounts import users
from tests.support.shop import ANNA, unique

PASSWORD = "a sample password"
_ICON = re.compile(r'<svg class="icon".*?</svg>')
"""Icons hold no text, and would only slow the parser."""
_TEXTS = XPath(
    ".//text()[not(parent::script or parent::style or ancestor::template)]", smart_strings=False
)


def _words(element, gap=""):
    return " ".join(gap.join(_TEXTS(element)).split())


class Page:
    def __init__(self, visitor, url, response):
        self.visitor, self.url, self.response = visitor, url, response
        self.status, self.headers = response.status_code, response.headers
        self.path = urlsplit(url).path

    @cached_property
    def _markup(self):
        is_html = "text/html" in self.headers.get("Content-Type", "")
        return _ICON.sub("", self.response.text) if is_html else ""

    @cached_property
    def html(self):
        return BeautifulSoup(self._markup, "html.parser")

    @cached_property
    def tree(self):
        """The page in lxml, which has no CSS selectors but parses many times faster."""
        return lxml.html.document_fromstring(self._markup.strip() or "<html></html>")

    @property
    def is_document(self):
        """Whether it is a whole HTML page, and neither a part of one nor a file."""
        return "<html" in self._markup

    def __contains__(self, words):
        return words in self.text

    def __repr__(self):
        return f"<{self.status} {self.url}: {self.text[:2000]}>"

    @cached_property
    def text(self):
        return _words(next(self.tree.iter("main"), self.tree), " ")

    def texts(self, selector):
        return [" ".join(element.get_text(" ").split()) for element in self.html.select(selector)]

    def link(self, words):
        [found, *_] = [link for link in self.tree.iter("a") if words in link.text_content()]
        return urljoin(self.url, found.attrib["href"])

    def follow(self, words):
        return self.visitor.get(self.link(words))

    def fault(self, name):
        """What the page says is wrong with a field."""
        field = self.html.select_one(f"[name='{name}'][aria-invalid]")
        return field and self.texts(f"[id='{field['id']}-fault']")[0]

    def typed(self, name):
        field = self.html.select_one(f"main [name='{name}']")
        return field.get_text().lstrip("\r\n") if field.name == "textarea" else field.get("value")

    def filled(self, button, /, **values):
        """The address and the fields of the form that has this button. None leaves a field out."""
        buttons = [found for found in self.tree.xpath("//form//button") if button in _words(found)]
        assert buttons, f"no button {button!r} on {self!r}"
        form, fields = next(buttons[0].iterancestors("form")), {}
        for field in form.xpath(".//*[self::input or self::textarea or self::select][@name]"):
            name = field.get("name")
            if field.tag == "select":
                options = field.xpath(".//*[@selected]") or field.xpath(".//option")
                fields[name] = options[0].attrib["value"]
            elif field.tag == "textarea":
                fields[name] = (field.text or "").removeprefix("\r").removeprefix("\n")
            elif (
                field.get("type") not in ("checkbox", "radio", "file") or "checked" in field.attrib
            ):
                fields[name] = field.get("value", "")
        assert set(values) <= set(form.xpath(".//*/@name")), "no such field"
        if buttons[0].get("name"):
            fields[buttons[0].get("name")] = buttons[0].get("value", "")
        url = urljoin(self.url, buttons[0].get("formaction") or form.get("action", ""))
        return url, {name: value for name, value in (fields | values).items() if value is not None}

    def submit(self, button, /, files=None, **values):
        """`files` maps a field's name to (file name, bytes)."""
        url, fields = self.filled(button, **values)
        return self.visitor.request("POST", url, data=fields, files=files)


class Visitor:
    def __init__(self, installation, host, language="en"):
        self.installation, self.language = installation, language
        self.origin = f"http://{host}:{installation.port}"
        self.cookies = {}

    def get(self, url, **options):
        return self.request("GET", url, **options)

    def post(self, url, **fields):
        """With a good CSRF token, whether or not any page offers this form."""
        token = self.csrf_token("/operator" if "/operator" in url else "/console")
        return self.request(
            "POST", url, data={"csrf_token": token, "form_token": unique()} | fields
        )

    def csrf_token(self, area="/console", **query):
        """Take it from the area's sign-in page, without the cost of parsing that."""
        page = self.get(f"{area}/sign-in", params=query)
        return re.search(r'name="csrf_token" value="(.*?)"', page.response.text)[1]

    def request(self, method, url, follow=True, headers=None, **options):
        url = urljoin(self.origin, url)
        parts = urlsplit(url)
        response = self.installation.request(
            method,
            self.installation.url + parts._replace(scheme="", netloc="", fragment="").geturl(),
            headers={"Host": parts.netloc, "Accept-Language": self.language} | (headers or {}),
            cookies=self.cookies,
            allow_redirects=False,
            **options,
        )
        self.cookies |= response.cookies.get_dict()
        target = urljoin(url, response.headers.get("Location", ""))
        # A provider's own page is never fetched.
        if follow and response.is_redirect and urlsplit(target).port == self.installation.port:
            return self.get(target)
        return Page(self, url, response)

    def sign_in(self, area, email, password=PASSWORD):
        page = self.get(f"{area}/sign-in?lang=en")
        return page.submit("Sign in", email=email, password=password)

    def get_in(self, area, email):
        """Sign in with the right password, and skip the page that follows."""
        form = {"email": email, "password": PASSWORD, "form_token": unique()}
        form["csrf_token"] = self.csrf_token(area, lang="en")
        page = self.request("POST", f"{area}/sign-in", data=form, follow=False)
        assert page.headers.get("Location", "").rstrip("/") == area, page
        return self


def stranger(shop, language="en"):
    return Visitor(shop.installation, f"{shop.slug}.localhost", language)


def add_user(shop, role, email):
    with shop.scope():
        if users.find(email, [role]) is None:
            users.create(email, role, PASSWORD)
            db.session.commit()


def staff(shop, role="owner", email=None):
    """Signed in to the console."""
    email = email or f"{role}@example.com"
    add_user(shop, role, email)
    return stranger(shop).get_in("/console", email)


def customer(shop, email=ANNA, visitor=None):
    """Signed in to the shop."""
    add_user(shop, "customer", email)
    return (visitor or stranger(shop)).get_in("/account", email)
