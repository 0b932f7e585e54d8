"""Make a data folder of the first release, with a shop that has a year of sales.

`chaos/upgrade/` runs it with that release's own code and benchmark, from a checkout of its commit:

    PYTHONPATH=. .venv/bin/python /path/to/fill_with_sales.py DATA_FOLDER SLUG SALES

It prints the shop's API key, and the mailed links of some orders of the last 80 days.
"""

import json
import sys
from contextlib import nullcontext
from datetime import timedelta
from unittest import mock

from bench.mould import Mould

from bench.installation import installed
from bench.sellers import new_seller
from models import db
from services import api_keys, order_links
from tenants.scope import current_tenant

SOME_RECENT_ORDERS = """
    SELECT id FROM orders WHERE tenant_id = %s AND created_at > now() - interval '80 days'
    ORDER BY id LIMIT 20
"""


def fill(folder, slug, sales):
    # The release's benchmark would choose a folder of its own, and remove it afterwards.
    kept = mock.patch("tempfile.TemporaryDirectory", return_value=nullcontext(folder))
    with kept, installed() as installation:
        mould, seller = Mould(installation), new_seller(installation, slug)
        with installation.workers_stopped():
            mould.history([seller], sales, timedelta(days=365))
        installation.database.execute("CHECKPOINT")
        recent = installation.database.execute(SOME_RECENT_ORDERS, [seller.id])
        with installation.acting_for(slug):
            links = {order_id: order_links.url(order_id) for (order_id,) in recent}
            api_key = api_keys.issue(current_tenant())
            db.session.commit()
    print(json.dumps({"api_key": api_key, "links": links}))


if __name__ == "__main__":
    fill(sys.argv[1], sys.argv[2], int(sys.argv[3]))
