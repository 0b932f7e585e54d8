"""Holds the doctor's checks. Each yields the problems it finds, and returns what to say if none.

None depends on another's success, writes anything or sends mail.
"""

import shutil
import time
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit

import psycopg
import redis
from psycopg.errors import InvalidParameterValue
from rq import Worker

from cli import installation
from cli.checks.check_context import RUN_MIGRATE, Check, CheckContext, Finding, Skipped
from cli.data_folder import DataFolder
from cli.installation import key_id
from providers.adapter import CallFailed
from providers.fields import LOOPBACK_HOSTS
from providers.smtp import SmtpServer
from services.common.outages import describe
from services.gate.gate_pool import CannotStore, GatePool
from services.work import work_stats
from services.work.registry import WORK_KINDS
from settings import SetupError
from tenants.scope import POLICY_BINDS
from tenants.vault import key_fingerprint

GB = 10**9
FAILING_FREE_BYTES, LOW_FREE_BYTES, LOW_FREE_SHARE = GB // 2, 5 * GB, 0.1
WARNING_SKEW_SECONDS, FAILING_SKEW_SECONDS = 2, 60
QUEUE_SECONDS, MAIL_SECONDS, CRM_SECONDS = 300, 1200, 3600


def _settings(context: CheckContext) -> Check:
    for name, why in context.setting_errors.items():
        variable = installation.variable_of(name)
        yield Finding("failed", f"{variable}: {why}", f"Correct {variable}, or unset it.")
    context.settings = installation.with_the_folders_key(context.settings)
    settings = context.settings = installation.with_addresses_of_up(context.settings)
    base = urlsplit(settings.base_url)
    if base.hostname not in LOOPBACK_HOSTS:
        if base.scheme == "http":
            yield Finding(
                "warning",
                "The public address is not HTTPS, so passwords and codes travel in the clear.",
                "Put a TLS proxy in front, and set PAIDONCE_BASE_URL to its https:// address.",
            )
        elif not settings.proxies:
            yield Finding(
                "warning",
                "HTTPS needs a proxy, but none is counted: all visitors share one rate limit.",
                "Set PAIDONCE_PROXIES to the number of your proxies, usually 1.",
            )
        if settings.allow_private_urls:
            yield Finding(
                "warning",
                "Any tenant can make this machine call its private network.",
                "Unset PAIDONCE_ALLOW_PRIVATE_URLS, unless you trust every tenant.",
            )
    return f"The public address is {settings.base_url}."


def _database(context: CheckContext) -> Check:
    settings = context.settings
    if "DATABASE_URL" in context.setting_errors:
        raise Skipped("DATABASE_URL cannot be read.")
    if not settings.database_url:
        yield Finding(
            "failed",
            f"No `paidonce up` is running in {settings.data_dir}, and DATABASE_URL is not set.",
            "Start it, point PAIDONCE_DATA_DIR at one that runs, or set DATABASE_URL.",
        )
        return ""
    try:
        installation.as_owner(settings).close()
    except psycopg.OperationalError as error:
        fix = "Start PostgreSQL, or correct DATABASE_URL. PostgreSQL's own log may say more."
        yield Finding("failed", f"It cannot be reached. {describe(error)}", fix)
        return ""
    context.pool = GatePool(settings.database_url)
    [(server, read_only, is_set_up, has_mark)] = context.rows(
        f"""
        SELECT split_part(current_setting('server_version'), ' ', 1),
               current_setting('transaction_read_only')::bool,
               to_regclass('alembic_version') IS NOT NULL,
               to_regproc('{installation.scripts_marker()}') IS NOT NULL
        """
    )
    if read_only:
        fix = "Point DATABASE_URL at the primary, or turn default_transaction_read_only off."
        yield Finding("failed", "It is read-only, so no event can be stored.", fix)
    version = context.rows("SELECT version_num FROM alembic_version")[0][0] if is_set_up else ""
    if installation.needs_migrating(version, has_mark=has_mark):
        context.is_migrated = False
        yield Finding("failed", "It is not set up for this version.", RUN_MIGRATE)
    elif version > installation.schema_versions()[-1]:
        yield Finding("warning", "A newer version has migrated it.", "Upgrade this machine too.")
    try:
        installation.check_gate_database(settings)
    except SetupError as error:
        fix = "Point it at a pool for the database of DATABASE_URL, or unset it."
        yield Finding("failed", str(error), fix)
    else:
        if settings.gate_database_url:
            context.gate_pool = GatePool(settings.gate_database_url)
    return f"PostgreSQL {server} answers, and its tables are up to date."


def _redis(context: CheckContext) -> Check:
    if not (url := context.settings.redis_url):
        if context.is_private or "REDIS_URL" in context.setting_errors:
            raise Skipped("It has no address.")
        yield Finding("failed", "REDIS_URL is not set.", "Set it, as for `paidonce web`.")
        return ""
    try:
        with redis.Redis.from_url(url, retry=None, socket_timeout=3) as client:
            served = {
                name for worker in Worker.all(connection=client) for name in worker.queue_names()
            }
            totals = work_stats.read(client)
    except redis.RedisError as error:
        fix = "Start Redis, or correct REDIS_URL. Nothing is lost meanwhile, but work is slower."
        yield Finding("failed", f"It cannot be reached. {describe(error)}", fix)
        return ""
    an_hour_ago = time.time() - 3600
    if failed := [kind.name for kind in WORK_KINDS if totals[kind.name].failed_at > an_hour_ago]:
        yield Finding(
            "warning",
            f"Work has failed within the last hour: {', '.join(failed)}.",
            "Look for `a job failed` in the workers' log. The work is tried again by itself.",
        )
    if unserved := dict.fromkeys(kind.queue for kind in WORK_KINDS if kind.queue not in served):
        yield Finding(
            "warning", f"No worker serves: {', '.join(unserved)}.", "Start `paidonce worker`."
        )
    return "It answers, and every queue has a worker."


def _key(context: CheckContext) -> Check:
    if "secret_key" in context.setting_errors:
        raise Skipped("PAIDONCE_SECRET_KEY cannot be read.")
    key, file = context.settings.secret_key, DataFolder(context.settings.data_dir).key_file
    if file.exists() and file.stat().st_mode & 0o077:
        yield Finding("warning", f"Other users may read {file}.", f"Run `chmod 600 {file}`.")
    accepted = [
        fingerprint for (fingerprint,) in context.rows("SELECT fingerprint FROM secret_keys")
    ]
    ours = key_fingerprint(key.get_secret_value()) if key else b""
    if ours not in accepted:
        yield Finding(
            "failed",
            "The database does not accept this secret key." if key else "There is no secret key.",
            f"Set PAIDONCE_SECRET_KEY to the right key, or put it in {file}. A process that runs "
            "goes on without, but cannot be started again.",
        )
    elif len(accepted) > 1:
        yield Finding(
            "warning",
            f"{len(accepted)} keys are accepted, so a rotation is unfinished.",
            "Once every machine has the new key, see `paidonce key list` and `paidonce key drop`.",
        )
    if installation.key_is_only_in_the_folder(context.settings):
        yield Finding(
            "warning",
            "The secret key has never been exported, and no backup opens without it.",
            "Run `paidonce key export FILE`, and keep that file off this machine.",
        )
    return f"The key {key_id(ours)} is the one that the database accepts."


def _role(context: CheckContext) -> Check:
    [(role, is_owner)] = context.rows(
        """
        SELECT restricted_role(), pg_has_role(relowner, 'USAGE') FROM pg_class
        WHERE oid = 'ledger'::regclass
        """
    )
    if not is_owner:
        fix = "Name the database's owner in DATABASE_URL."
        yield Finding("failed", "The user in DATABASE_URL does not own the tables.", fix)
    try:
        [(is_bound,)] = context.rows(POLICY_BINDS, restricted=True)
    except CannotStore as error:
        if not isinstance(error.__cause__, InvalidParameterValue | psycopg.ProgrammingError):
            raise
        fix = f'{RUN_MIGRATE} If the role exists, grant it first: GRANT "{role}" TO the owner.'
        yield Finding("failed", f"The restricted role cannot be used: {error}.", fix)
        return ""
    if not is_bound:
        yield Finding(
            "failed",
            f"Row-level security does not bind {role}, so nothing keeps tenants apart.",
            f'As a superuser: ALTER ROLE "{role}" NOSUPERUSER NOBYPASSRLS. It must own no table. '
            "Then run `paidonce migrate`, which restores the policies.",
        )
    return f"Row-level security binds {role}."


def _durability(context: CheckContext) -> Check:
    sql = """
        SELECT name, source FROM pg_settings
        WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes') AND setting = 'off'
    """
    turned_off = context.rows(sql)
    if context.gate_pool:  # Its user or its address may have settings of their own.
        turned_off += context.gate_pool.run(lambda database: database.execute(sql).fetchall())
    for name, source in dict.fromkeys(turned_off):
        yield Finding(
            "failed",
            f"{name} is off, so a power cut can lose events that were answered with 200.",
            f"Set {name} = on where it was turned off ({source}), and reload PostgreSQL.",
        )
    unlogged = """
        SELECT oid::regclass::text FROM pg_class
        WHERE relkind = 'r' AND relpersistence = 'u' AND pg_table_is_visible(oid)
    """
    for (table,) in context.rows(unlogged):
        yield Finding(
            "failed",
            f"The table {table} is unlogged, so a crash empties it.",
            f"ALTER TABLE {table} SET LOGGED.",
        )
    return "fsync, synchronous_commit and full_page_writes are on."


def _disk(context: CheckContext) -> Check:
    folder = context.settings.data_dir
    total, _, free = shutil.disk_usage(
        next(path for path in (folder, *folder.parents) if path.exists())
    )
    free_space = f"{free / GB:,.1f} GB of {total / GB:,.1f} GB are free for {folder}."
    if free < LOW_FREE_BYTES or free < LOW_FREE_SHARE * total:
        yield Finding(
            "failed" if free < FAILING_FREE_BYTES else "warning",
            f"Only {free_space}",
            "Free some space or grow the disk. On a full one, PostgreSQL stores no event.",
        )
    elsewhere = " The disk behind DATABASE_URL cannot be seen from here."
    return free_space if context.is_private else free_space + elsewhere


def _clock(context: CheckContext) -> Check:
    fix = "Turn on time synchronisation on every machine: `timedatectl set-ntp true`."
    before = time.time()
    [(database_time,)] = context.rows("SELECT extract(epoch FROM clock_timestamp())::float8")
    skew = max(before - database_time, database_time - time.time(), 0)
    if skew > WARNING_SKEW_SECONDS:
        status: Any = "failed" if skew > FAILING_SKEW_SECONDS else "warning"
        yield Finding(status, f"This machine and the database are {skew:,.0f} s apart.", fix)
    # Providers sign the time, so theirs are the only clocks from outside that we get to see.
    [(stale,)] = context.rows(
        """
        SELECT count(DISTINCT (tenant_id, connection)) FROM attempts
        WHERE verdict = 'stale' AND received_at > now() - interval '1 hour' AND NOT is_drill
        """
    )
    if stale:
        yield Finding(
            "warning",
            f"Connections that refused a signed time as stale in the last hour: {stale}.",
            f"{fix} If only one is affected, its sender's clock may be the wrong one.",
        )
    return "It agrees with the database's, and with the times that providers have signed."


def _mail(context: CheckContext) -> Check:
    if "smtp_url" in context.setting_errors:
        raise Skipped("PAIDONCE_SMTP_URL cannot be read.")
    if not (url := context.settings.smtp_url):
        yield Finding(
            "warning",
            "There is no mail server, so only shops with one of their own can send mail.",
            "Set PAIDONCE_SMTP_URL.",
        )
        return ""
    server = SmtpServer.from_url(url.get_secret_value())
    try:
        server.try_signing_in()
    except CallFailed as error:
        fix = "Correct the host, port, user or password in PAIDONCE_SMTP_URL, or start the server."
        yield Finding("failed", f"The mail server does not let us in: {error}", fix)
    return f"{server.host} lets us in. No mail was sent."


def _queue(context: CheckContext) -> Check:
    gauges, workers = context.gauges(), "Start `paidonce worker`, or add more, and read their log."
    event_age = gauges.get(("oldest_unsettled_event_age_seconds", None), 0)
    if event_age > QUEUE_SECONDS:
        yield Finding("failed", f"An event has been unsettled for {event_age:,.0f} s.", workers)
    if (age := gauges.get(("oldest_outbox_row_age_seconds", "timeline"), 0)) > QUEUE_SECONDS:
        yield Finding("failed", f"Dispatch is {age:,.0f} s behind.", workers)
    if (age := gauges.get(("oldest_unsent_mail_age_seconds", None), 0)) > MAIL_SECONDS:
        fix = "The shop's /console/mail has the mail server's answer."
        yield Finding("warning", f"A mail has been unsent for {age:,.0f} s.", fix)
    if (age := gauges.get(("oldest_outbox_row_age_seconds", "crm"), 0)) > CRM_SECONDS:
        fix = "The log's `dispatched` lines name the tenant, whose owner can mend the destination."
        yield Finding("warning", f"A write to a CRM has waited for {age:,.0f} s.", fix)
    if count := gauges.get(("events_failed", None)):
        fix = "/operator shows whose they are. Remove the cause, and re-push them."
        yield Finding("warning", f"Events that have used up their tries: {count:,.0f}.", fix)
    if count := gauges.get(("events_paused", None)):
        fix = "/operator shows whose they are. Ask the owner to resume the connection."
        yield Finding("warning", f"Events that wait on a paused connection: {count:,.0f}.", fix)
    return f"The oldest unsettled event is {event_age:,.0f} s old." if event_age else "None waits."


def _hold(context: CheckContext) -> Check:
    [(restored_to,)] = context.rows("SELECT restored_to FROM installation")
    if restored_to:
        yield Finding(
            "failed",
            f"Restored to {restored_to.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC and on hold: "
            "nothing is sold or sent.",
            'Follow "After a restore" in the runbook, and then run `paidonce release`.',
        )
    return "The installation is not on hold."


CHECKS = (
    _settings,
    _database,
    _redis,
    _key,
    _role,
    _durability,
    _disk,
    _clock,
    _mail,
    _queue,
    _hold,
)
"""The checks in order. A function's name, without its underscore, is shown as the check's name."""
