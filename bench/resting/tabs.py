"""Measures the CPU that open inbox tabs take, and how soon they show a new line."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import load, threads
from bench.browser import Browser, signed_in, state_in
from bench.figures import Figure, Target, timed
from bench.plan import Plan
from bench.resting.idle_cpu import cpu_seconds
from bench.shop import Shop
from models import db
from services.support import messaging

TABS = 30
SECONDS = 60
"""Long enough for the renewal that each tab gets once a minute."""
WARM_UP_SECONDS = 10
PATIENCE_SECONDS = 10
BUYER, NEWS = "buyer@example.com", "A sample question that has only just come"


def _keep_open(agent: Browser, path: str, delay: float, closing: threading.Event) -> float | None:
    """Poll each second, as the page's script does. Return when the tab first showed the news."""
    seen, shown_at, due = "", None, time.perf_counter() + delay
    while not closing.wait(due - time.perf_counter()):
        due += 1
        if parts := agent.poll(path, seen):
            seen = state_in(parts)
            shown_at = shown_at or (time.perf_counter() if NEWS in parts else None)
    return shown_at


def tabs(shop: Shop, plan: Plan) -> Iterator[Figure]:
    installation, database = shop.installation, shop.installation.database
    shop.call("POST", "/products/card/codes", codes=["SAMPLE-0001"])
    load.stream(shop.port, [shop.payment("25.00", sku="card", email=BUYER)]).all("accepted")
    shop.wait_until_idle()
    [(watched, customer, order)] = database.execute("SELECT id, customer_id, order_id FROM threads")
    threads.fill(database, plan.threads)
    emails = [threads.AGENT, *(f"agent-{number}@example.com" for number in range(1, TABS))]
    agents = [signed_in(shop.port, database, "agent", email) for email in emails]
    paths = ["", f"/{threads.name('thr', 15)}", f"/{watched}"] * (TABS // 3)
    installation.vacuum_and_checkpoint()

    closing, seconds = threading.Event(), plan.scaled(SECONDS, 10)
    with ThreadPoolExecutor(TABS) as pool:
        open_tabs = [
            pool.submit(_keep_open, agent, f"/console/inbox{path}", number / TABS, closing)
            for number, (agent, path) in enumerate(zip(agents, paths, strict=True))
        ]
        try:
            time.sleep(WARM_UP_SECONDS)
            before = cpu_seconds(installation)
            time.sleep(seconds)
            percent = 100 * (cpu_seconds(installation) - before) / seconds
            with installation.acting_for("bench"):
                messaging.write("form:news", BUYER, NEWS, customer_id=customer, order_id=order)
                written_at = time.perf_counter()
                db.session.commit()
            time.sleep(PATIENCE_SECONDS)
        finally:
            closing.set()
    shown = [tab.result() or written_at + PATIENCE_SECONDS for tab in open_tabs]
    title = f"{TABS} tabs on an inbox of {plan.threads:,}"
    yield Figure(f"{title}: CPU", "percent", [percent], Target("≤", 15))
    yield timed(f"{title}: a new line shows", [at - written_at for at in shown[2::3]], 1200)
