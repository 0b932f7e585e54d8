"""Starts a `paidonce up` of our own, on a free port, with the tenants that the scenarios need."""

import base64
import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

import psycopg
import urllib3

from chaos.scenarios import (
    DIRECT_SKU,
    FIELD,
    PRICES,
    REGULARS,
    RESALE_PRICES,
    SMS_PRICE,
    SUPPLIERS,
    TENANTS,
)

STRIPE_KEY = "sk_test_sample"
SUPPORT_ADDRESS = "support@shop.example.com"
CAMPAIGN_SHOP = "texter"
_CODES_PER_CALL = 10_000
_PORTS = range(10_000, 30_000)
"""Below those of outgoing connections, which could take the port while the server is dead."""


class Release(NamedTuple):
    """A checkout of PaidOnce, and the interpreter that has its dependencies."""

    folder: Path
    python: str


THIS_RELEASE = Release(Path(__file__).parents[1], sys.executable)


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"


@dataclass(frozen=True)
class Shop:
    slug: str
    currency: str
    url: str
    api_key: str
    hook_paths: dict[str, str] = field(default_factory=dict)
    """The hooks that have a token, by connection."""
    secrets: dict[str, str] = field(
        default_factory=lambda: {
            name: _new_secret() for name in ("pay", "stripe", "crm", *SUPPLIERS)
        }
    )

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"}

    def call(self, method: str, path: str, /, **body: object) -> Any:
        return json.loads(self.request(method, path, **body))

    def request(self, method: str, path: str, /, **body: object) -> bytes:
        url = f"{self.url}/api/v1{path}"
        patient = urllib3.Retry(
            30, allowed_methods=None, status_forcelist=[429, 503], backoff_factor=0.1, backoff_max=5
        )
        answer = urllib3.request(
            method, url, json=body or None, headers=self.authorization, timeout=300, retries=patient
        )
        if answer.status >= 400:
            raise RuntimeError(f"{method} {path} gave {answer.status}: {answer.data!r}")
        return answer.data

    def every(self, path: str) -> Iterator[Any]:
        page = self.call("GET", f"{path}?limit=1000")
        yield from page["data"]
        while page["next"]:
            page = self.call("GET", f"{path}?limit=1000&cursor={page['next']}")
            yield from page["data"]

    def set_up(self, outside_url: str, codes: dict[str, list[str]]) -> None:
        """Create the shop's connections, CRM destination, customers, products and stock."""
        pay = {"secret": self.secrets["pay"]}
        stripe = {"secret": self.secrets["stripe"], "api_key": STRIPE_KEY, "base_url": outside_url}
        crm = {"secret": self.secrets["crm"], "url": f"{outside_url}/crm/{self.slug}"}
        self.call("POST", "/connections", name="pay", provider="standard", settings=pay)
        self.call("POST", "/connections", name="stripe", provider="stripe", settings=stripe)
        self.call("POST", "/destinations", kind="webhook", settings=crm)
        self.call("POST", "/rates", direction="in", prefix="+1", price=str(SMS_PRICE))
        for email, number in REGULARS.items():
            customer = self.call("POST", "/customers", email=email)["id"]
            self.call("POST", "/numbers", number=number, connection="pay", customer=customer)
        for sku, price in PRICES.items():
            self.call("POST", "/products", sku=sku, name=f"Sample {sku}", price=str(price))
            for first in range(0, len(codes[sku]), _CODES_PER_CALL):
                batch = codes[sku][first : first + _CODES_PER_CALL]
                self.call("POST", f"/products/{sku}/codes", codes=batch)

    def set_up_mail(self) -> None:
        settings = {"address": SUPPORT_ADDRESS}
        made = self.call("POST", "/connections", name="mail", provider="mail", settings=settings)
        self.hook_paths["mail"] = urlsplit(made["url"]).path

    def set_up_resale(self, outside_url: str) -> None:
        for name in SUPPLIERS:
            url = f"{outside_url}/supply/{self.slug}/{name}"
            settings = {"secret": self.secrets[name], "supply_url": url}
            self.call("POST", "/connections", name=name, provider="standard", settings=settings)
        for sku, price in RESALE_PRICES.items():
            product = {"sku": sku, "name": f"Sample {sku}", "price": str(price)}
            delivery = "direct" if sku == DIRECT_SKU else "code"
            self.call("POST", "/products", **product, delivery=delivery, fields=[{"name": FIELD}])
            sources = [{"connection": name, "sku": sku} for name in SUPPLIERS]
            self.call("PUT", f"/products/{sku}/sources", sources=sources)


class Installation:
    """A `paidonce up` with its data in the folder's `data`, and its log in `paidonce.log`."""

    database_url: str
    redis_url: str
    shops: dict[str, Shop]
    campaign_shop: Shop

    def __init__(self, folder: Path) -> None:
        folder.chmod(0o755)  # Under root, the servers run as another user.
        self.data_dir, self._log_file = folder / "data", folder / "paidonce.log"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name == "PAIDONCE_SERVERS_DIR"
            or not name.startswith(("PAIDONCE_", "DATABASE_URL", "REDIS_URL", "PYTHONPATH"))
        } | {"PAIDONCE_DATA_DIR": str(self.data_dir), "PAIDONCE_ALLOW_PRIVATE_URLS": "1"}
        self.port = _free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def pid(self) -> int:
        """Return the supervisor's process id. Only its descendants are ever killed."""
        return self._up.pid

    def start(self, release: Release) -> None:
        """Run `paidonce up`, and return when it is ready."""
        self._release = release
        with self._log_file.open("ab") as log:
            self._up = self._run("up", f"--port={self.port}", stderr=log)
        if not (self._up.stdout and self._up.stdout.readline()):
            raise RuntimeError(f"paidonce up did not start:\n{self._log_file.read_text()[-3000:]}")

    def stop(self) -> None:
        with self._up:
            self._up.terminate()

    def create_shops(self) -> None:
        with ThreadPoolExecutor() as threads:
            urls = threads.submit(self.command, "env")
            texter = threads.submit(self._new_shop, CAMPAIGN_SHOP, "EUR", "--live")
            shops = threads.map(self._new_shop, TENANTS, TENANTS.values())
        self.shops, self.campaign_shop = {shop.slug: shop for shop in shops}, texter.result()
        self.database_url, self.redis_url = map(urls.result().get, ("DATABASE_URL", "REDIS_URL"))
        with self.connect() as database:
            for setting in ("fsync", "synchronous_commit"):
                if database.execute(f"SHOW {setting}").fetchone() != ("on",):
                    raise RuntimeError(f"{setting} is off, so a kill would prove nothing")

    def _new_shop(self, slug: str, currency: str, *more: str) -> Shop:
        options = [f"--name=Sample {slug}", f"--currency={currency}", "--owner-email=o@example.com"]
        created = self.command("tenant", "create", slug, *options, *more)
        return Shop(slug, currency, self.url, created["api_key"])

    def command(self, *arguments: str) -> Any:
        """Return a command's JSON, whatever its status: an audit with findings exits 1."""
        return json.loads(self._run(*arguments, "--json").communicate()[0])

    def succeeds(self, *arguments: str) -> bool:
        """Run a command, and return whether it exits with 0."""
        process = self._run(*arguments)
        process.communicate()
        return process.returncode == 0

    def _run(self, *arguments: str, stderr: IO[bytes] | None = None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._release.python, "-m", "cli", *arguments],
            cwd=self._release.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(self.database_url)


def _free_port() -> int:
    while True:
        port = secrets.choice(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def running(installation: Installation, release: Release = THIS_RELEASE) -> Iterator[Installation]:
    """Run the installation, with the shops that the scenarios need."""
    installation.start(release)
    try:
        installation.create_shops()
        yield installation
    finally:
        installation.stop()
