"""Runs dj-stripe in the smallest Django project: no middleware, debugging or call to Stripe.

Run as a script, it makes its tables and its endpoint, and prints the endpoint's path.
"""

import json
import os

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import include, path

GIVEN = json.loads(os.environ["PEER"])

settings.configure(
    SECRET_KEY="sample",
    ALLOWED_HOSTS=["localhost"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "djstripe"],
    MIDDLEWARE=[],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **GIVEN["database"]}},
    # The same tables, made straight from the models in a fraction of the time.
    MIGRATION_MODULES=dict.fromkeys(["contenttypes", "auth", "djstripe"]),
    TIME_ZONE="UTC",
    DJSTRIPE_FOREIGN_KEY_TO_FIELD="id",
    STRIPE_LIVE_MODE=False,
    STRIPE_TEST_SECRET_KEY=GIVEN["api_key"],
    STRIPE_API_HOST=GIVEN["stripe_url"],
)
app = get_wsgi_application()
urlpatterns = [path("stripe/", include("djstripe.urls", namespace="djstripe"))]

from djstripe.event_handlers import djstripe_receiver  # noqa: E402 (they need the settings)
from djstripe.models import Account, APIKey, WebhookEndpoint  # noqa: E402


@djstripe_receiver("balance.available")
def deliver(sender, event, **_):
    """Stand in for a shop's handler. While rates are measured it does nothing."""
    if event.id.startswith("evt_copied"):
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO effects VALUES (%s)", [event.id])


if __name__ == "__main__":
    call_command("migrate", run_syncdb=True, verbosity=0)
    connection.cursor().execute("CREATE TABLE effects (event_id text)")
    own = {"livemode": False, "djstripe_owner_account": Account.objects.create(id="acct_1")}
    APIKey.objects.create(secret=GIVEN["api_key"], type="secret", **own)
    endpoint = WebhookEndpoint.objects.create(
        id="we_1", secret=GIVEN["secret"], enabled_events=["*"], status="enabled", **own
    )
    print(f"/stripe/webhook/{endpoint.djstripe_uuid}/")
