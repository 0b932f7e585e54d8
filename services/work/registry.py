"""Lists the kinds of background work. The workers, the metrics and the doctor all read this table.

A new kind of work is one entry here, and the SQL function that its `due` names.
"""

from services.audit import audit_runs
from services.campaigns import campaign_states
from services.common.retries import Backoff
from services.crm import crm_sending
from services.drills import full_drill_queue
from services.events import incidents
from services.finance import sales_totals
from services.fulfilment import purchasing
from services.gate import attempts
from services.mail import alerts, mail_sending
from services.mail_in import mail_polling
from services.moving import invitations, picture_zip
from services.privacy import erasures, retention
from services.provider_calls import (
    confirming,
    payment_polling,
    refund_sending,
    second_routes,
    sms_polling,
    sms_sending,
    whatsapp_downloads,
    whatsapp_sending,
)
from services.sales import document_numbers
from services.settlement import event_queue, order_expiry, sms_expiry
from services.stock import batches, import_steps, imports
from services.suppliers import catalogue_sync, rate_polling
from services.work.work_kind import Threads, WorkKind

CALLS_PER_DESTINATION = 4
"""A dead CRM, provider or mail server blocks this many threads and no more."""
CALLS_TO_CUSTOMERS = 16
"""The most calls at once to the webhooks of all of one tenant's customers."""
PURCHASES_PER_SUPPLIER = 32
"""The most calls at once to one supplier, whose own limit may be lower."""

_CALLS = Threads("call", 256)
# Anyone can become a customer and add a dead webhook, so those have threads apart.
_CUSTOMER_CALLS = Threads("webhook", 256)
# A supplier that hangs holds many threads, so those are apart too.
_PURCHASES = Threads("purchase", 512)
_CAMPAIGNS = Threads("campaign", 2, delays_stop=False)
# A sync changes nothing before its last transaction, so a worker may stop in the middle of it.
_SYNCS = Threads("sync", 8, delays_stop=False)
# A download holds a whole file in memory, and is simply made again if its worker stops.
_DOWNLOADS = Threads("download", 4, delays_stop=False)
# A poll that is cut off loses nothing. Few run at once, since each may hold a large mail.
_MAILBOXES = Threads("mailbox", 16, delays_stop=False)
# An audit is one transaction, so a worker may stop in the middle of it: it is then due again.
# Full audits have threads apart, so that a long one delays no audit of new rows.
_AUDITS = Threads("audit", 2, delays_stop=False, rest_seconds=60)
_FULL_AUDITS = Threads("full-audit", 3, delays_stop=False, rest_seconds=60)
# Each step of these is one transaction, which reads many rows.
_UPKEEP = Threads("upkeep", 2, delays_stop=False, rest_seconds=60)

_DELIVERY_BACKOFF = Backoff((1, 5, 30, 120, 600, 1800, 3600, 3 * 3600))


def _audit_everything_and_expire() -> None:
    """Do a tenant's daily work: the full audit, then the expiry of old bodies, mail and files."""
    audit_runs.run(is_full=True)
    picture_zip.discard_abandoned()
    retention.expire()


WORK_KINDS = (
    WorkKind(
        "events",
        "settle",
        "across_tenants_events_due()",
        event_queue.settle_for_a_turn,
        backoff=Backoff((1, 2, 4, 8, 15, 30, 60, 300)),
    ),
    WorkKind(
        "purchases",
        "dispatch",
        f"across_tenants_purchases_due({PURCHASES_PER_SUPPLIER})",
        purchasing.take_next,
        threads=_PURCHASES,
        at_once=PURCHASES_PER_SUPPLIER,
        backoff=Backoff((1, 2, 5, 10, 20, 30, 30, 60)),
    ),
    WorkKind(
        "confirmations",
        "dispatch",
        f"across_tenants_confirmations_due({CALLS_PER_DESTINATION})",
        confirming.confirm_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=Backoff((1, 2, 4, 8, 15, 30, 60)),
    ),
    WorkKind(
        "crm_writes",
        "dispatch",
        f"across_tenants_destinations_due({CALLS_PER_DESTINATION})",
        crm_sending.send_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=_DELIVERY_BACKOFF,
    ),
    WorkKind(
        "customer_webhooks",
        "dispatch",
        "across_tenants_webhooks_due()",
        crm_sending.send_next_to_a_customer,
        threads=_CUSTOMER_CALLS,
        at_once=CALLS_TO_CUSTOMERS,
        backoff=_DELIVERY_BACKOFF,
    ),
    WorkKind(
        "refunds",
        "dispatch",
        "across_tenants_refunds_due()",
        refund_sending.send_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=Backoff((1, 3, 20, 60, 300, 900, 3600)),
    ),
    WorkKind(
        "mail",
        "dispatch",
        f"across_tenants_mail_due({CALLS_PER_DESTINATION})",
        mail_sending.send_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=_DELIVERY_BACKOFF,
    ),
    WorkKind(
        "sms",
        "dispatch",
        f"across_tenants_sms_due({CALLS_PER_DESTINATION})",
        sms_sending.send_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=Backoff((1, 2, 4, 8, 16, 32, 60)),
    ),
    WorkKind(
        "diversions",
        "dispatch",
        "across_tenants_diversions_due()",
        second_routes.divert_waiting,
        threads=_CALLS,
    ),
    # On threads, since starting a large campaign takes seconds, which no other message must wait.
    WorkKind(
        "campaigns",
        "dispatch",
        "across_tenants_campaigns_due()",
        campaign_states.advance,
        threads=_CAMPAIGNS,
    ),
    WorkKind(
        "whatsapp",
        "dispatch",
        f"across_tenants_whatsapp_messages_due({CALLS_PER_DESTINATION})",
        whatsapp_sending.send_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
        backoff=Backoff((1, 6, 15, 30, 60, 120)),
    ),
    WorkKind(
        "whatsapp_files",
        "dispatch",
        "across_tenants_whatsapp_downloads_due()",
        whatsapp_downloads.fetch_next,
        threads=_DOWNLOADS,
        backoff=_DELIVERY_BACKOFF,
    ),
    # One at a time: a carrier's rate limit is better spent on sending.
    WorkKind(
        "sms_polls", "dispatch", "across_tenants_polls_due()", sms_polling.ask_next, threads=_CALLS
    ),
    WorkKind(
        "payment_polls",
        "dispatch",
        f"across_tenants_payment_polls_due({CALLS_PER_DESTINATION})",
        payment_polling.ask_next,
        threads=_CALLS,
        at_once=CALLS_PER_DESTINATION,
    ),
    WorkKind(
        "mailboxes",
        "dispatch",
        "across_tenants_mailboxes_due()",
        mail_polling.poll,
        threads=_MAILBOXES,
        backoff=Backoff((5, 15, 15, 30, 60, 300)),
    ),
    WorkKind(
        "syncs",
        "dispatch",
        "across_tenants_syncs_due()",
        catalogue_sync.sync_if_due,
        threads=_SYNCS,
        backoff=Backoff((10, 60, 300, 900)),
    ),
    WorkKind(
        "rate_feeds",
        "dispatch",
        "across_tenants_rate_feeds_due()",
        rate_polling.read_if_due,
        threads=_CALLS,
        backoff=Backoff((60, 600, 3600)),
    ),
    WorkKind("timelines", "dispatch", "across_tenants_timelines_due()", crm_sending.write_timeline),
    WorkKind("documents", "sweep", "across_tenants_documents_due()", document_numbers.number_next),
    WorkKind("expired_codes", "sweep", "across_tenants_codes_due()", batches.retire_expired),
    WorkKind("orders", "sweep", "across_tenants_orders_due(25)", order_expiry.expire_or_deliver),
    # These two look into every shop that has such rows, and their deadlines are days long.
    WorkKind(
        "overdue_sms",
        "sweep",
        "across_tenants_messages_due(25)",
        sms_expiry.close_if_overdue,
        every_seconds=5,
    ),
    WorkKind(
        "old_attempts",
        "sweep",
        "across_tenants_attempts_due(100)",
        attempts.delete_attempts,
        every_seconds=5,
    ),
    WorkKind("stale_sms", "sweep", "across_tenants_stale_sms(25)", sms_expiry.expire_if_unsent),
    WorkKind("invitations", "sweep", "across_tenants_invitations_due()", invitations.invite_next),
    WorkKind(
        "incidents",
        "sweep",
        "across_tenants_incidents_due()",
        incidents.resolve_obsolete,
        every_seconds=10,
    ),
    # Finding alerts counts the stock of every listed product.
    WorkKind("alerts", "sweep", "across_tenants_alerts_due()", alerts.queue_due, every_seconds=10),
    WorkKind(
        "abandoned_imports",
        "stock",
        "across_tenants_abandoned_imports()",
        imports.delete_if_abandoned,
        runs_on_hold=True,
    ),
    WorkKind(
        "imports",
        "stock",
        "across_tenants_next_imports()",
        import_steps.run_due_step,
        runs_on_hold=True,
    ),
    WorkKind(
        "audits",
        "audit",
        "across_tenants_audits_of_new_rows_due()",
        lambda: audit_runs.run(is_full=False),
        threads=_AUDITS,
        runs_on_hold=True,
    ),
    WorkKind(
        "full_audits",
        "audit",
        "across_tenants_full_audits_due()",
        _audit_everything_and_expire,
        threads=_FULL_AUDITS,
        runs_on_hold=True,
    ),
    WorkKind(
        "totals",
        "audit",
        "across_tenants_totals_due()",
        sales_totals.add_up,
        threads=_UPKEEP,
        every_seconds=10,
        runs_on_hold=True,
    ),
    WorkKind(
        "erasures",
        "audit",
        "across_tenants_erasures_due()",
        erasures.search_next,
        threads=_UPKEEP,
        runs_on_hold=True,
    ),
    WorkKind(
        "full_drills",
        "drill",
        "across_tenants_full_drills_due()",
        full_drill_queue.run_next,
        runs_on_hold=True,
    ),
)
