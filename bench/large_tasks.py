"""Times the start, and the large tasks in a shop: imports, SMS lists, the inbox, statements."""

from collections.abc import Iterator

from bench.code_files import write_code_files
from bench.figures import Figure, timed
from bench.inbox import inbox_seconds
from bench.plan import Plan
from bench.shop import Shop
from bench.sms import RECIPIENTS, list_seconds
from bench.statements import ROWS, TARGET_MS, statement_seconds

IMPORTED = 100_000


def start(shop: Shop, plan: Plan) -> Iterator[Figure]:
    seconds = [shop.installation.ready_seconds]
    yield timed("From `paidonce up` to ready, new data folder", seconds, 10_000)


def imports(shop: Shop, plan: Plan) -> Iterator[Figure]:
    count = plan.scaled(IMPORTED)
    for file in write_code_files(shop.installation.folder, count):
        measure = f"Import of {count:,} codes, {file.suffix[1:].upper()}"
        yield timed(measure, [shop.import_seconds(file, count)], 15_000)


def sms(shop: Shop, plan: Plan) -> Iterator[Figure]:
    count = plan.scaled(RECIPIENTS, 100)
    seconds = list_seconds(shop, shop.installation.database, count)
    yield timed(f"SMS to {count:,}: upload, review and accept", seconds, 5000)


def inbox(shop: Shop, plan: Plan) -> Iterator[Figure]:
    for what, seconds in inbox_seconds(shop, shop.installation.database, plan.threads).items():
        yield timed(f"Inbox of {plan.threads:,}: {what}", seconds, 100)


def statement(shop: Shop, plan: Plan) -> Iterator[Figure]:
    rows = 100 * plan.scaled(ROWS // 100)
    for what, seconds in statement_seconds(shop, shop.installation.database, rows).items():
        yield timed(what, [seconds], TARGET_MS)
