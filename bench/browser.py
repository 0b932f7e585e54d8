"""Opens pages and submits forms of the tenant `bench`, as a person's browser would."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import psycopg
import requests
import urllib3
from argon2 import PasswordHasher
from bs4 import BeautifulSoup

from bench.waiting import Failure


@dataclass
class Browser:
    port: int
    cookies: dict[str, str] = field(default_factory=dict)
    path: str = ""
    page: BeautifulSoup | None = None
    _tab: urllib3.PoolManager = field(default_factory=urllib3.PoolManager)

    @property
    def _headers(self) -> dict[str, str]:
        return {"Host": f"bench.localhost:{self.port}", "Cookie": "; ".join(self.cookies.values())}

    def open(
        self, path: str, fields: dict[str, str] | None = None, file: bytes | None = None
    ) -> None:
        response = requests.request(
            "POST" if fields else "GET",
            f"http://127.0.0.1:{self.port}{path}",
            headers=self._headers,
            data=fields,
            files={"file": ("list.csv", file)} if file else None,
            allow_redirects=False,
            timeout=60,
        )
        response.raise_for_status()
        for cookie in response.raw.headers.getlist("Set-Cookie"):
            self.cookies[cookie.partition("=")[0]] = cookie.partition(";")[0]
        self.path, self.page = path, BeautifulSoup(response.text, "html.parser")
        if response.is_redirect:
            self.open(response.headers["Location"])

    def submit(self, file: bytes | None = None, **typed: str) -> None:
        """Submit the page's form by its main button."""
        given = self.page.select("[type=hidden], button.primary[name]") if self.page else []
        fields = {str(control["name"]): str(control["value"]) for control in given}
        for select in self.page.select("#reading select") if self.page else []:
            for option in select.select("[selected]"):
                fields[str(select["name"])] = str(option["value"])
        self.open(self.path, fields | typed, file)

    def seconds(self, path: str, query: Mapping[str, str], showing: str = "") -> float:
        """Return the time that it takes to fetch a whole page, without parsing it."""
        url, began = f"http://127.0.0.1:{self.port}{path}", time.perf_counter()
        response = urllib3.request(
            "GET", url, fields=query, headers=self._headers, redirect=False, timeout=60
        )
        taken = time.perf_counter() - began
        if response.status != 200 or showing.encode() not in response.data:
            raise Failure(f"{path} {query} gave status {response.status}, or lacks {showing!r}.")
        return taken

    def poll(self, path: str, seen: str) -> str:
        """Poll a page as its script does. Return the parts that are renewed, or "" if none is."""
        url, headers = f"http://127.0.0.1:{self.port}{path}", self._headers | {"HX-Request": "true"}
        response = self._tab.request("GET", url, fields={"seen": seen}, headers=headers)
        if response.status not in (200, 204):
            raise Failure(f"A poll of {path} gave status {response.status}.")
        return response.data.decode()

    def poll_seconds(self, path: str) -> float:
        """Return the time of a page's poll that finds nothing new."""
        for _ in range(2):  # What the page shows changes with the minute.
            seen = state_in(self.poll(path, ""))
            began = time.perf_counter()
            if not self.poll(path, seen):
                return time.perf_counter() - began
        raise Failure(f"A poll of {path} found news where there was none.")


def state_in(page: str) -> str:
    """Return the state that a page's next poll sends as `seen`."""
    return page.partition('data-seen="')[2].partition('"')[0]


def signed_in(port: int, database: psycopg.Connection, role: str, email: str) -> Browser:
    """Create a staff member with this role, and return a browser that is signed in as them."""
    password = secrets.token_hex()
    database.execute(
        """
        INSERT INTO users (tenant_id, id, email, role, password_hash)
        SELECT id, %s, %s, %s, %s FROM tenants WHERE slug = 'bench'
        """,
        [f"usr_{secrets.token_hex(12)}", email, role, PasswordHasher().hash(password)],
    )
    browser = Browser(port)
    browser.open("/console/sign-in")
    browser.submit(email=email, password=password)
    return browser
