"""Let an API key name the owner who made it, and mend addresses that were typed with İ.

Such an address was stored with a combining dot after the i: a look-alike that mail does not reach,
and that nobody can type any more. Where the true address has a wallet too, one of them is kept. The
other becomes a guest's wallet under the same address, with its ledger rows, orders and holds, and a
pair of adjustments moves the rest of its money.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_FUNCTIONS = r"""
    CREATE FUNCTION pg_temp.is_look_alike(address text) RETURNS boolean IMMUTABLE
    RETURN strpos(address, U&'i\0307') > 0;
    CREATE FUNCTION pg_temp.mended(address text) RETURNS text IMMUTABLE
    RETURN normalize(regexp_replace(address, U&'i\0307+', 'i', 'g'));
"""

# Anyone can register a look-alike of a domain, so an account there proves nothing of the true one.
_TWINS = """
    CREATE TEMPORARY TABLE twins ON COMMIT DROP AS
    SELECT tenant_id, id, is_proven, first_value(id) OVER (
        PARTITION BY tenant_id, pg_temp.mended(email)
        ORDER BY is_proven DESC, pg_temp.is_look_alike(email), seq
    ) AS kept_id
    FROM (
        SELECT c.*, NOT pg_temp.is_look_alike(split_part(c.email, '@', -1)) AND EXISTS (
            SELECT FROM users u WHERE (u.tenant_id, u.customer_id) = (c.tenant_id, c.id)
        ) AS is_proven
        FROM customers c WHERE NOT guest AND (tenant_id, pg_temp.mended(email)) IN (
            SELECT tenant_id, pg_temp.mended(email) FROM customers WHERE pg_temp.is_look_alike(email))
    ) wallets;
    CREATE TEMPORARY TABLE merged ON COMMIT DROP AS SELECT * FROM twins WHERE id <> kept_id;
"""

_CLOSE_ACCOUNTS = """
    CREATE TEMPORARY TABLE closed ON COMMIT DROP AS
    SELECT t.tenant_id, t.id AS customer_id, u.id AS user_id
    FROM twins t JOIN users u ON (u.tenant_id, u.customer_id) = (t.tenant_id, t.id)
    WHERE t.id <> t.kept_id OR NOT t.is_proven;

    DELETE FROM api_keys WHERE (tenant_id, customer_id) IN (SELECT tenant_id, customer_id FROM closed);
    WITH webhooks AS (
        UPDATE destinations SET removed_at = now() WHERE removed_at IS NULL
           AND (tenant_id, customer_id) IN (SELECT tenant_id, customer_id FROM closed)
        RETURNING tenant_id, id
    ) UPDATE outbox SET status = 'failed', last_error = 'The destination was removed.'
      WHERE status <> 'sent' AND (tenant_id, destination_id) IN (SELECT * FROM webhooks);
    DELETE FROM logins WHERE (tenant_id, user_id) IN (SELECT tenant_id, user_id FROM closed);
    DELETE FROM users WHERE (tenant_id, id) IN (SELECT tenant_id, user_id FROM closed);
"""

# A debt moves too. `collected` lets a later refund or chargeback find the money.
_MOVE_MONEY = """
    DO $$
    DECLARE
        twin record;
        side record;
        new_balance numeric;
    BEGIN
        FOR twin IN
            SELECT m.*, c.balance - coalesce((
                SELECT sum(amount) FROM holds h WHERE (h.tenant_id, h.customer_id) = (m.tenant_id, m.id)
            ), 0) AS free
            FROM merged m JOIN customers c USING (tenant_id, id) ORDER BY c.seq
        LOOP
            CONTINUE WHEN twin.free = 0;
            FOR side IN
                SELECT *, concat('system:merged:', twin.id, ':', name) AS event_id FROM (VALUES
                    ('out', twin.id, -twin.free), ('in', twin.kept_id, twin.free)
                ) sides (name, customer_id, change)
            LOOP
                INSERT INTO events (tenant_id, id, provider_code, type, subject, digest, status, note, settled_at)
                VALUES (twin.tenant_id, side.event_id, 'system', 'wallet.adjusted', 'wallet:' || side.customer_id,
                        md5(side.event_id), 'settled',
                        concat('The wallet ', twin.id, ' was merged into ', twin.kept_id,
                               ', since their addresses differed only by a dotted i.'), now());
                UPDATE customers SET balance = balance + side.change
                WHERE (tenant_id, id) = (twin.tenant_id, side.customer_id) RETURNING balance INTO new_balance;
                INSERT INTO ledger (tenant_id, id, event_id, kind, from_account, to_account, amount,
                                    customer_id, balance_after)
                VALUES (twin.tenant_id, 'led_' || left(md5(gen_random_uuid()::text), 24), side.event_id, 'adjustment',
                        CASE WHEN side.change > 0 THEN 'adjustments' ELSE 'wallet' END,
                        CASE WHEN side.change > 0 THEN 'wallet' ELSE 'adjustments' END,
                        abs(side.change), side.customer_id, new_balance);
            END LOOP;
            UPDATE customers SET collected_by = twin.kept_id, collected = twin.free
            WHERE (tenant_id, id) = (twin.tenant_id, twin.id) AND twin.free > 0;
        END LOOP;
    END $$;
"""

_MOVE_BELONGINGS = """
    UPDATE customers c SET collected_by = m.kept_id
    FROM merged m WHERE (c.tenant_id, c.collected_by) = (m.tenant_id, m.id);
    UPDATE numbers n SET customer_id = m.kept_id
    FROM merged m WHERE (n.tenant_id, n.customer_id) = (m.tenant_id, m.id);
    UPDATE threads t SET linked_customer_id = m.kept_id
    FROM merged m WHERE (t.tenant_id, t.linked_customer_id) = (m.tenant_id, m.id);

    -- Where both have one: the later word of a number, the approved name, the kept wallet's thread.
    DELETE FROM opt_outs WHERE (tenant_id, seq) IN (
        SELECT tenant_id, seq FROM (
            SELECT o.tenant_id, o.seq, row_number() OVER (
                PARTITION BY o.tenant_id, t.kept_id, o.contact ORDER BY o.said_at DESC, o.seq DESC) AS place
            FROM opt_outs o JOIN twins t ON (t.tenant_id, t.id) = (o.tenant_id, o.customer_id)
        ) ranked WHERE place > 1);
    UPDATE opt_outs o SET customer_id = m.kept_id
    FROM merged m WHERE (o.tenant_id, o.customer_id) = (m.tenant_id, m.id);
    DELETE FROM sender_names WHERE (tenant_id, id) IN (
        SELECT tenant_id, id FROM (
            SELECT n.tenant_id, n.id, row_number() OVER (
                PARTITION BY n.tenant_id, t.kept_id, n.name ORDER BY n.status <> 'approved', n.seq) AS place
            FROM sender_names n JOIN twins t ON (t.tenant_id, t.id) = (n.tenant_id, n.customer_id)
        ) ranked WHERE place > 1);
    UPDATE sender_names n SET customer_id = m.kept_id
    FROM merged m WHERE (n.tenant_id, n.customer_id) = (m.tenant_id, m.id);
    UPDATE threads SET customer_id = ranked.kept_id FROM (
        SELECT s.tenant_id, s.id, t.kept_id, row_number() OVER (
            PARTITION BY s.tenant_id, t.kept_id, s.contact, s.number ORDER BY t.id <> t.kept_id, s.seq) AS place
        FROM threads s JOIN twins t ON (t.tenant_id, t.id) = (s.tenant_id, s.customer_id)
        WHERE s.number IS NOT NULL
    ) ranked WHERE (threads.tenant_id, threads.id) = (ranked.tenant_id, ranked.id) AND place = 1;

    -- An account's order needs its sign-in, and must not open by an old link now that it is a guest's.
    UPDATE orders o SET link_endings = link_endings + 1
    FROM merged m JOIN twins kept ON (kept.tenant_id, kept.id) = (m.tenant_id, m.kept_id)
    WHERE (o.tenant_id, o.customer_id) = (m.tenant_id, m.id) AND kept.is_proven;
"""

_MERGE_DETAILS = """
    DO $$
    DECLARE
        twin record;
    BEGIN
        FOR twin IN SELECT c.*, m.kept_id FROM merged m JOIN customers c USING (tenant_id, id) ORDER BY c.seq LOOP
            UPDATE customers c SET guest = true, tier_id = NULL, warn_below = NULL, transfer_reference = (
                SELECT c.transfer_reference FROM customers kept
                WHERE (kept.tenant_id, kept.id) = (twin.tenant_id, twin.kept_id) AND kept.transfer_reference > '')
            WHERE (tenant_id, id) = (twin.tenant_id, twin.id);
            UPDATE customers SET tier_id = coalesce(tier_id, twin.tier_id),
                                 warn_below = coalesce(warn_below, twin.warn_below),
                                 sms_cap_lifted = sms_cap_lifted OR twin.sms_cap_lifted,
                                 sms_daily_cap = coalesce(sms_daily_cap, twin.sms_daily_cap),
                                 transfer_reference = coalesce(transfer_reference, twin.transfer_reference)
            WHERE (tenant_id, id) = (twin.tenant_id, twin.kept_id);
        END LOOP;
    END $$;

    -- A block is on the address.
    UPDATE customers SET blocked = true WHERE NOT blocked AND (tenant_id, pg_temp.mended(email)) IN (
        SELECT tenant_id, pg_temp.mended(email) FROM customers WHERE pg_temp.is_look_alike(email)
        INTERSECT SELECT tenant_id, pg_temp.mended(email) FROM customers WHERE blocked);
"""

# Of one person's two staff accounts an owner's stays, so that no shop is left without one.
_MERGE_STAFF = """
    CREATE TEMPORARY TABLE doubles ON COMMIT DROP AS SELECT tenant_id, id FROM (
        SELECT tenant_id, id, row_number() OVER (
            PARTITION BY tenant_id, pg_temp.mended(email)
            ORDER BY role <> 'owner', pg_temp.is_look_alike(email), created_at) AS place
        FROM users WHERE customer_id IS NULL
    ) ranked WHERE place > 1;
    DELETE FROM logins WHERE (tenant_id, user_id) IN (SELECT * FROM doubles);
    DELETE FROM users WHERE (tenant_id, id) IN (SELECT * FROM doubles);

    -- Under the true address, a look-alike's link would set somebody else's password.
    DELETE FROM tickets t WHERE pg_temp.is_look_alike(email) AND (role = 'customer' OR EXISTS (
        SELECT FROM users u WHERE u.tenant_id = t.tenant_id AND u.customer_id IS NULL
           AND pg_temp.mended(u.email) = pg_temp.mended(t.email)));
"""

# A receipt never changes, so those that exist go on naming the address as it was stored.
_KEEP_FOR_RECEIPTS = """
    INSERT INTO former_buyers (tenant_id, customer_id, email, company, address, tax_id)
    SELECT tenant_id, id, email, company, address, tax_id FROM customers WHERE pg_temp.is_look_alike(email)
"""

_SEND_AGAIN = """
    UPDATE mails SET status = 'pending', due_at = now()
    WHERE status = 'failed' AND order_id IS NOT NULL AND pg_temp.is_look_alike(recipient)
"""

_ADDRESSES = (
    *(("customers", "email"), ("users", "email"), ("tickets", "email"), ("mails", "recipient")),
    *(("threads", "contact"), ("threads", "assignee"), ("crm_entries", "contact")),
    *(("tenants", "owner_email"), ("shops", "contact_email"), ("shops", "sender_address")),
)

# An event that still waits would open the look-alike's wallet anew. No digest covers an address.
_ADDRESSES_IN_JSON = (("events", "fact", "{email}"), ("outbox", "payload", "{data,contact}"))

_FIND_MAKERS = """
    UPDATE api_keys k SET made_by = u.id
    FROM activity a JOIN users u ON (u.tenant_id, u.email, u.role) = (a.tenant_id, pg_temp.mended(a.actor), 'owner')
    WHERE a.tenant_id = k.tenant_id AND a.action = 'api_key.issued' AND k.customer_id IS NULL AND k.made_by IS NULL
      AND a.phrase #>> '{sentences,0,values,ending}' = k.ending
      AND a.done_at BETWEEN k.created_at - interval '1 minute' AND k.created_at + interval '1 minute'
"""


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("made_by", sa.Text(collation="C")))
    op.create_foreign_key(
        "api_keys_tenant_id_made_by_fk",
        *("api_keys", "users"),
        ["tenant_id", "made_by"],
        ["tenant_id", "id"],
    )
    # A hold after a restore must not stop the wallets' merging. `models/sql` makes it anew.
    op.execute("DROP TRIGGER IF EXISTS restore_hold ON ledger")
    carry_over(op.get_bind())


def carry_over(connection: sa.Connection) -> None:
    """Mend the addresses that are stored, and find each key's maker in the record."""
    run = connection.exec_driver_sql
    run(_FUNCTIONS)
    for step in (_TWINS, _CLOSE_ACCOUNTS, _MOVE_MONEY, _MOVE_BELONGINGS, _MERGE_DETAILS):
        run(step)
    for step in (_MERGE_STAFF, _KEEP_FOR_RECEIPTS, _SEND_AGAIN):
        run(step)
    for table, column in _ADDRESSES:
        mending = f"{column} = pg_temp.mended({column})"
        run(f"UPDATE {table} SET {mending} WHERE pg_temp.is_look_alike({column})")
    for table, column, path in _ADDRESSES_IN_JSON:
        address = f"{column} #>> '{path}'"
        mending = f"{column} = jsonb_set({column}, '{path}', to_jsonb(pg_temp.mended({address})))"
        run(f"UPDATE {table} SET {mending} WHERE pg_temp.is_look_alike({address})")
    run(_FIND_MAKERS)
    run("DROP FUNCTION pg_temp.is_look_alike, pg_temp.mended")
