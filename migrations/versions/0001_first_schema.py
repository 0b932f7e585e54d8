"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import INET, JSONB

revision = "0001"
down_revision = None


TEXT = sa.Text(collation="C")
MONEY = sa.Numeric(20, 6)
TIME = sa.DateTime(timezone=True)
NOW = sa.text("clock_timestamp()")


def _tenant_id() -> sa.Column[int]:
    return sa.Column(
        "tenant_id", sa.BigInteger(), server_default=sa.text("current_tenant_id()"), nullable=False
    )


def upgrade() -> None:
    # The setting is NULL on a new connection, and empty on one that has been used.
    op.execute(
        """
        CREATE FUNCTION current_tenant_id() RETURNS bigint LANGUAGE sql STABLE
        RETURN CAST(nullif(current_setting('paidonce.tenant', true), '') AS bigint)
        """
    )
    _create_tables()
    op.execute(
        """
        CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
        END $$;
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
        FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()
        """
    )


def _create_tables() -> None:
    op.create_table(
        "installation",
        sa.Column("only_row", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("restored_to", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("only_row", name="one_installation"),
        sa.PrimaryKeyConstraint("only_row", name="installation_key"),
    )
    op.create_table(
        "secret_keys",
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("wrapped_root", sa.LargeBinary(), nullable=False),
        sa.Column(
            "added_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("fingerprint", name="secret_keys_key"),
    )
    op.create_table(
        "tenants",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("slug", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("currency", TEXT, nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("debt_limit", MONEY, nullable=False),
        sa.Column("owner_email", TEXT, nullable=False),
        sa.Column("wrapped_keys", sa.LargeBinary(), nullable=False),
        sa.Column("is_demo", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("is_drill", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("test_tenant_id", sa.BigInteger(), nullable=True),
        sa.Column("suspended_at", TIME, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["test_tenant_id"], ["tenants.id"], name="tenants_test_tenant_id_fk"
        ),
        sa.PrimaryKeyConstraint("id", name="tenants_key"),
        sa.UniqueConstraint("slug", name="tenants_slug_unique"),
        sa.UniqueConstraint("test_tenant_id", name="tenants_test_tenant_id_unique"),
    )
    op.create_table(
        "activity",
        _tenant_id(),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=True),
        sa.Column("phrase", JSONB(), nullable=False),
        sa.Column("done_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="activity_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "seq", name="activity_key"),
    )
    op.create_index("activity_of_actor", "activity", ["tenant_id", "actor", "done_at"])
    op.create_index("activity_of_subject", "activity", ["tenant_id", "subject", "seq"])
    op.create_table(
        "auto_replies",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("keyword", TEXT, nullable=True),
        sa.Column("text", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="auto_replies_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="auto_replies_key"),
    )
    op.create_index(
        "one_reply_per_keyword",
        "auto_replies",
        ["tenant_id", "keyword"],
        unique=True,
        postgresql_nulls_not_distinct=True,
    )
    op.create_table(
        "canned_replies",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="canned_replies_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="canned_replies_key"),
    )
    op.create_index("one_reply_per_title", "canned_replies", ["tenant_id", "title"], unique=True)
    op.create_table(
        "connections",
        _tenant_id(),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("provider", TEXT, nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("paused", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("paused_by_audit", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("offered", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("label", TEXT, nullable=True),
        sa.Column("instructions", TEXT, nullable=True),
        sa.Column("quiet_until", TIME, server_default=NOW, nullable=False),
        sa.Column("poll_error", TEXT, nullable=True),
        sa.Column("poll_failing_since", TIME, nullable=True),
        sa.Column("fee_percent", MONEY, server_default="0", nullable=False),
        sa.Column("fee_fixed", MONEY, server_default="0", nullable=False),
        sa.Column("statement_layout", JSONB(), nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("fee_percent BETWEEN 0 AND 100 AND fee_fixed >= 0", name="sane_fee"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="connections_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "name", name="connections_key"),
    )
    op.create_table(
        "coupons",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("code", TEXT, nullable=False),
        sa.Column("percent_off", MONEY, nullable=True),
        sa.Column("amount_off", MONEY, nullable=True),
        sa.Column("min_total", MONEY, nullable=True),
        sa.Column("max_uses", sa.BigInteger(), nullable=True),
        sa.Column("once_per_email", sa.Boolean(), nullable=False),
        sa.Column("ends_at", TIME, nullable=True),
        sa.Column("active", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("(percent_off IS NULL) <> (amount_off IS NULL)", name="one_discount"),
        sa.CheckConstraint("percent_off <= 100", name="at_most_free"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="coupons_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="coupons_key"),
    )
    op.create_index("one_coupon_per_code", "coupons", ["tenant_id", "code"], unique=True)
    op.create_table(
        "domains",
        sa.Column("tenant_id", sa.BigInteger(), nullable=False),
        sa.Column("host", TEXT, nullable=False),
        sa.Column("token", TEXT, nullable=False),
        sa.Column("verified_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="domains_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "host", name="domains_key"),
    )
    op.create_index(
        "one_shop_per_host",
        "domains",
        ["host"],
        unique=True,
        postgresql_where=sa.text("verified_at IS NOT NULL"),
    )
    op.create_table(
        "images",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("webp", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="images_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="images_key"),
    )
    op.create_table(
        "legal_pages",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("language", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("written_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("kind IN ('terms', 'privacy', 'refunds')", name="known_kind"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="legal_pages_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="legal_pages_key"),
    )
    op.create_index("legal_versions", "legal_pages", ["tenant_id", "kind", "language", "seq"])
    op.create_table(
        "rates",
        _tenant_id(),
        sa.Column("direction", TEXT, nullable=False),
        sa.Column("prefix", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("price", MONEY, nullable=False),
        sa.Column("cost", MONEY, nullable=True),
        sa.CheckConstraint("direction IN ('in', 'out')", name="known_direction"),
        sa.CheckConstraint("cost >= 0", name="cost_not_negative"),
        sa.CheckConstraint("price >= 0", name="price_not_negative"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="rates_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "direction", "prefix", name="rates_key"),
    )
    op.create_table(
        "sellers",
        _tenant_id(),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("company", TEXT, nullable=True),
        sa.Column("address", TEXT, nullable=True),
        sa.Column("tax_id", TEXT, nullable=True),
        sa.Column("tax_rate", MONEY, nullable=False),
        sa.Column("tax_on", TEXT, nullable=False),
        sa.Column("since", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("tax_on IN ('sale', 'top_up')", name="known_tax_on"),
        sa.CheckConstraint("tax_rate BETWEEN 0 AND 100", name="rate_is_a_percentage"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="sellers_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="sellers_key"),
    )
    op.create_table(
        "tickets",
        _tenant_id(),
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("email", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("purpose", TEXT, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.CheckConstraint("purpose IN ('join', 'reset')", name="known_purpose"),
        sa.CheckConstraint(
            "role IN ('customer', 'operator', 'owner', 'finance', 'agent')", name="known_role"
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="tickets_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "token_hash", name="tickets_key"),
    )
    op.create_index("tickets_of_email", "tickets", ["tenant_id", "email"])
    op.create_table(
        "tiers",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("percent_off", MONEY, nullable=False),
        sa.CheckConstraint("percent_off >= 0 AND percent_off < 100", name="tier_keeps_a_price"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="tiers_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="tiers_key"),
    )
    op.create_index("one_tier_per_name", "tiers", ["tenant_id", "name"], unique=True)
    op.create_table(
        "attempts",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("verdict", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=True),
        sa.Column("settings_version", sa.BigInteger(), nullable=True),
        sa.Column("method", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("headers", JSONB(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("received_at", TIME, server_default=NOW, nullable=False),
        sa.Column("rechecked_at", TIME, nullable=True),
        sa.Column("answer_ms", sa.Double(), nullable=True),
        sa.Column("is_drill", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("emptied", TEXT, nullable=True),
        sa.CheckConstraint("emptied IN ('expired', 'anonymised')", name="known_emptied"),
        sa.CheckConstraint(
            "verdict IN ('accepted', 'duplicate', 'conflict', 'ignored', 'malformed', 'stale', 'bad_signature')",
            name="known_verdict",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="attempts_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="attempts_key"),
    )
    op.create_index("attempts_of_connection", "attempts", ["tenant_id", "connection", "seq"])
    op.create_index("attempts_by_time", "attempts", ["tenant_id", "received_at"])
    op.create_index("attempts_by_verdict", "attempts", ["tenant_id", "verdict", "received_at"])
    op.create_index(
        "attempts_unproven",
        "attempts",
        ["tenant_id", "received_at"],
        postgresql_where=sa.text("verdict IN ('stale', 'bad_signature')"),
    )
    op.create_table(
        "connection_settings",
        _tenant_id(),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("retires_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="connection_settings_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "connection", "version", name="connection_settings_key"
        ),
    )
    op.create_table(
        "customers",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("email", TEXT, nullable=False),
        sa.Column(
            "mailbox",
            TEXT,
            sa.Computed("regexp_replace(email, '[+][^@]*@', '@')", persisted=True),
            nullable=False,
        ),
        sa.Column("balance", MONEY, server_default="0", nullable=False),
        sa.Column("guest", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("collected_by", TEXT, nullable=True),
        sa.Column("collected", MONEY, server_default="0", nullable=False),
        sa.Column("blocked", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("tier_id", TEXT, nullable=True),
        sa.Column("sms_cap_lifted", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("sms_daily_cap", sa.BigInteger(), nullable=True),
        sa.Column("warn_below", MONEY, nullable=True),
        sa.Column("transfer_reference", TEXT, nullable=True),
        sa.Column("company", TEXT, nullable=True),
        sa.Column("address", TEXT, nullable=True),
        sa.Column("tax_id", TEXT, nullable=True),
        sa.Column("anonymised_at", TIME, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "collected_by"],
            ["customers.tenant_id", "customers.id"],
            name="customers_tenant_id_collected_by_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "tier_id"],
            ["tiers.tenant_id", "tiers.id"],
            name="customers_tenant_id_tier_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="customers_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="customers_key"),
    )
    op.create_index("customers_in_order", "customers", ["tenant_id", "seq"])
    op.create_index(
        "one_customer_per_email",
        "customers",
        ["tenant_id", "email"],
        unique=True,
        postgresql_where=sa.text("NOT guest"),
    )
    op.create_index(
        "wallets_collected",
        "customers",
        ["tenant_id", "collected_by"],
        postgresql_where=sa.text("collected_by IS NOT NULL"),
    )
    op.create_index(
        "one_customer_per_reference",
        "customers",
        ["tenant_id", "transfer_reference"],
        unique=True,
        postgresql_where=sa.text("transfer_reference IS NOT NULL"),
    )
    op.create_index("wallets_of_mailbox", "customers", ["tenant_id", "mailbox"])
    op.create_index("wallets_of_email", "customers", ["tenant_id", "email"])
    op.create_table(
        "events",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("connection", TEXT, nullable=True),
        sa.Column("polled", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=True),
        sa.Column("order_reference", TEXT, nullable=True),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("fact", JSONB(), nullable=True),
        sa.Column(
            "unconfirmed",
            sa.Boolean(),
            sa.Computed("(fact -> 'to_confirm') IS NOT NULL", persisted=True),
            nullable=False,
        ),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("note", TEXT, nullable=True),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("due_at", TIME, server_default=NOW, nullable=False),
        sa.Column("received_at", TIME, server_default=NOW, nullable=False),
        sa.Column("settled_at", TIME, nullable=True),
        sa.Column("anonymised", sa.Boolean(), server_default="false", nullable=False),
        sa.CheckConstraint("starts_with(id, provider_code || ':')", name="id_names_its_provider"),
        sa.CheckConstraint(
            "status IN ('pending', 'waiting', 'settled', 'ignored', 'failed')", name="known_status"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="events_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="events_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="one_event_per_id"),
    )
    op.create_index(
        "events_not_applied",
        "events",
        ["tenant_id", "status"],
        postgresql_where=sa.text("status <> 'settled'"),
    )
    op.create_index(
        "events_of_our_own",
        "events",
        ["tenant_id", "received_at"],
        postgresql_where=sa.text("connection IS NULL"),
    )
    op.create_index(
        "events_polled", "events", ["tenant_id", "received_at"], postgresql_where=sa.text("polled")
    )
    op.create_index("events_by_time", "events", ["received_at"], postgresql_using="brin")
    op.create_index("events_in_order", "events", ["tenant_id", "seq"])
    op.create_index("events_of_subject", "events", ["tenant_id", "subject", "provider_code"])
    op.create_index(
        "events_pending",
        "events",
        ["tenant_id", "connection", "due_at"],
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index(
        "events_to_confirm",
        "events",
        ["tenant_id", "connection", "due_at"],
        postgresql_where=sa.text("status = 'pending' AND unconfirmed"),
    )
    op.create_index(
        "events_unsettled",
        "events",
        ["tenant_id", "order_reference"],
        postgresql_where=sa.text("status IN ('pending', 'failed')"),
    )
    op.create_table(
        "products",
        _tenant_id(),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("sku", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("price", MONEY, nullable=False),
        sa.Column("category", TEXT, nullable=True),
        sa.Column("description", TEXT, nullable=True),
        sa.Column("image_id", TEXT, nullable=True),
        sa.Column("listed", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("search_text", TEXT, server_default="", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("price >= 0", name="price_not_negative"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "image_id"],
            ["images.tenant_id", "images.id"],
            name="products_tenant_id_image_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="products_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="products_key"),
    )
    op.create_index("one_product_per_sku", "products", ["tenant_id", "sku"], unique=True)
    op.create_table(
        "refusal_counts",
        _tenant_id(),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("verdict", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="refusal_counts_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "connection", "day", "verdict", name="refusal_counts_key"
        ),
    )
    op.create_table(
        "shops",
        _tenant_id(),
        sa.Column("tagline", TEXT, nullable=True),
        sa.Column("logo_id", TEXT, nullable=True),
        sa.Column("colour", TEXT, server_default="#3056d3", nullable=False),
        sa.Column("banner_colour", TEXT, server_default="#16204a", nullable=False),
        sa.Column("language", TEXT, nullable=False),
        sa.Column("time_zone", TEXT, nullable=False),
        sa.Column("contact_email", TEXT, nullable=True),
        sa.Column("contact_phone", TEXT, nullable=True),
        sa.Column("sender_name", TEXT, nullable=True),
        sa.Column("sender_address", TEXT, nullable=True),
        sa.Column("sealed_smtp", sa.LargeBinary(), nullable=True),
        sa.Column("in_maintenance", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("low_stock", sa.BigInteger(), server_default="5", nullable=False),
        sa.Column("muted_alerts", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("agent_daily_cap", sa.BigInteger(), server_default="10", nullable=False),
        sa.Column("staff_need_totp", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("phone_country", TEXT, nullable=True),
        sa.Column("sms_daily_cap", sa.BigInteger(), server_default="200", nullable=False),
        sa.Column("warn_below", MONEY, server_default="10", nullable=False),
        sa.Column("office_hours", JSONB(), nullable=True),
        sa.Column(
            "auto_reply_cooldown_minutes", sa.BigInteger(), server_default="60", nullable=False
        ),
        sa.Column("limit_first_purchase", MONEY, nullable=True),
        sa.Column("limit_daily_per_customer", MONEY, nullable=True),
        sa.Column("limit_daily_per_email", MONEY, nullable=True),
        sa.Column("limit_daily_per_ip", MONEY, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "logo_id"],
            ["images.tenant_id", "images.id"],
            name="shops_tenant_id_logo_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="shops_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", name="shops_key"),
    )
    op.create_table(
        "tier_rates",
        _tenant_id(),
        sa.Column("direction", TEXT, nullable=False),
        sa.Column("prefix", TEXT, nullable=False),
        sa.Column("tier_id", TEXT, nullable=False),
        sa.Column("price", MONEY, nullable=False),
        sa.CheckConstraint("price >= 0", name="price_not_negative"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "direction", "prefix"],
            ["rates.tenant_id", "rates.direction", "rates.prefix"],
            name="tier_rates_tenant_id_direction_prefix_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "tier_id"],
            ["tiers.tenant_id", "tiers.id"],
            name="tier_rates_tenant_id_tier_id_fk",
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "direction", "prefix", "tier_id", name="tier_rates_key"
        ),
    )
    op.create_table(
        "api_keys",
        sa.Column("key_hash", sa.LargeBinary(), nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", sa.BigInteger(), nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("label", TEXT, nullable=True),
        sa.Column("ending", TEXT, nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="api_keys_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="api_keys_tenant_id_fk"),
        sa.PrimaryKeyConstraint("key_hash", name="api_keys_key"),
        sa.UniqueConstraint("id", name="api_keys_id_unique"),
    )
    op.create_index("api_keys_by_tenant_id", "api_keys", ["tenant_id"])
    op.create_table(
        "attempt_events",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "attempt_id"],
            ["attempts.tenant_id", "attempts.id"],
            name="attempt_events_tenant_id_attempt_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="attempt_events_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", "attempt_id", name="attempt_events_key"),
    )
    op.create_index("events_of_attempt", "attempt_events", ["tenant_id", "attempt_id"])
    op.create_table(
        "batches",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("product_id", sa.BigInteger(), nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("added", sa.BigInteger(), nullable=False),
        sa.Column("duplicates", sa.BigInteger(), nullable=False),
        sa.Column("expired", sa.BigInteger(), nullable=False),
        sa.Column("added_at", TIME, server_default=NOW, nullable=False),
        sa.Column("withdrawn_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "product_id"],
            ["products.tenant_id", "products.id"],
            name="batches_tenant_id_product_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", "product_id", name="batches_key"),
    )
    op.create_table(
        "bulks",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("sender", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("recipients", sa.BigInteger(), nullable=False),
        sa.Column("total", MONEY, nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="bulks_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="bulks_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="bulks_key"),
    )
    op.create_index("bulks_of_customer", "bulks", ["tenant_id", "customer_id", "seq"])
    op.create_table(
        "crm_entries",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("contact", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("summary", TEXT, nullable=False),
        sa.Column("phrase", JSONB(), nullable=True),
        sa.Column("written_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="crm_entries_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", name="one_entry_per_event"),
    )
    op.create_index("entries_in_order", "crm_entries", ["tenant_id", "seq"])
    op.create_index("entries_of_contact", "crm_entries", ["tenant_id", "contact", "seq"])
    op.create_table(
        "destinations",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("sealed_settings", sa.LargeBinary(), nullable=False),
        sa.Column("layout", JSONB(), server_default="{}", nullable=False),
        sa.Column("busy_until", TIME, server_default=NOW, nullable=False),
        sa.Column("quiet_until", TIME, server_default=NOW, nullable=False),
        sa.Column("last_error", TEXT, nullable=True),
        sa.Column("last_sent_at", TIME, nullable=True),
        sa.Column("removed_at", TIME, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("kind IN ('webhook', 'hubspot')", name="known_kind"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="destinations_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="destinations_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="destinations_key"),
    )
    op.create_index(
        "one_webhook_per_customer",
        "destinations",
        ["tenant_id", "customer_id"],
        unique=True,
        postgresql_where=sa.text("removed_at IS NULL"),
    )
    op.create_table(
        "opt_outs",
        _tenant_id(),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("contact", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("stopped", sa.Boolean(), nullable=False),
        sa.Column("said_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="opt_outs_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="opt_outs_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "seq", name="opt_outs_key"),
    )
    op.create_index(
        "one_word_per_contact",
        "opt_outs",
        ["tenant_id", "contact", "customer_id"],
        unique=True,
        postgresql_nulls_not_distinct=True,
    )
    op.create_index("opt_outs_of_customer", "opt_outs", ["tenant_id", "customer_id", "seq"])
    op.create_table(
        "orders",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("total", MONEY, nullable=False),
        sa.Column("paid", MONEY, server_default="0", nullable=False),
        sa.Column("returned", MONEY, server_default="0", nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("transaction_id", TEXT, nullable=True),
        sa.Column("channel", TEXT, server_default="api", nullable=False),
        sa.Column("coupon_id", TEXT, nullable=True),
        sa.Column("discount", MONEY, server_default="0", nullable=False),
        sa.Column("terms_id", TEXT, nullable=True),
        sa.Column("language", TEXT, nullable=True),
        sa.Column("mails_codes", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("ip", INET(), nullable=True),
        sa.Column("in_review", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("corrections", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.CheckConstraint("channel IN ('api', 'shop', 'dealer')", name="known_channel"),
        sa.CheckConstraint(
            "status IN ('pending', 'paid', 'delivered', 'expired', 'cancelled', 'refunded')",
            name="known_status",
        ),
        sa.CheckConstraint("returned BETWEEN 0 AND total", name="no_more_returned_than_bought"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "coupon_id"],
            ["coupons.tenant_id", "coupons.id"],
            name="orders_tenant_id_coupon_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="orders_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "terms_id"],
            ["legal_pages.tenant_id", "legal_pages.id"],
            name="orders_tenant_id_terms_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="orders_key"),
    )
    op.create_index(
        "orders_by_ip", "orders", ["tenant_id", "ip"], postgresql_where=sa.text("ip IS NOT NULL")
    )
    op.create_index("orders_by_time", "orders", ["tenant_id", "created_at"])
    op.create_index("orders_in_order", "orders", ["tenant_id", "seq"])
    op.create_index(
        "orders_of_coupon",
        "orders",
        ["tenant_id", "coupon_id"],
        postgresql_where=sa.text("coupon_id IS NOT NULL"),
    )
    op.create_index("orders_of_customer", "orders", ["tenant_id", "customer_id", "seq"])
    op.create_index(
        "orders_unpaid",
        "orders",
        ["tenant_id", "expires_at"],
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index(
        "orders_waiting",
        "orders",
        ["tenant_id", "seq"],
        postgresql_where=sa.text("status = 'paid'"),
    )
    op.create_table(
        "repeat_counts",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("verdict", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="repeat_counts_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", "verdict", name="repeat_counts_key"),
    )
    op.create_table(
        "repeated_events",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("notifications", sa.BigInteger(), nullable=False),
        sa.Column("last_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="repeated_events_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", name="repeated_events_key"),
    )
    op.create_index(
        "events_told_too_often",
        "repeated_events",
        ["tenant_id", "last_at"],
        postgresql_where=sa.text("notifications > 2"),
    )
    op.create_table(
        "routes",
        _tenant_id(),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("per_second", sa.BigInteger(), server_default="50", nullable=False),
        sa.Column("next_send_at", TIME, server_default=NOW, nullable=False),
        sa.Column("quiet_until", TIME, server_default=NOW, nullable=False),
        sa.Column("next_query_at", TIME, server_default=NOW, nullable=False),
        sa.Column("strikes", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("blocked_for", TEXT, nullable=True),
        sa.Column("blocked_event_id", TEXT, nullable=True),
        sa.Column("last_error", TEXT, nullable=True),
        sa.CheckConstraint("blocked_for IN ('credit', 'credentials')", name="known_blocked_for"),
        sa.CheckConstraint("per_second > 0", name="positive_pace"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "blocked_event_id"],
            ["events.tenant_id", "events.id"],
            name="routes_tenant_id_blocked_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="routes_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "connection", name="routes_key"),
    )
    op.create_table(
        "tier_prices",
        _tenant_id(),
        sa.Column("product_id", sa.BigInteger(), nullable=False),
        sa.Column("tier_id", TEXT, nullable=False),
        sa.Column("price", MONEY, nullable=False),
        sa.CheckConstraint("price >= 0", name="price_not_negative"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "product_id"],
            ["products.tenant_id", "products.id"],
            name="tier_prices_tenant_id_product_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "tier_id"],
            ["tiers.tenant_id", "tiers.id"],
            name="tier_prices_tenant_id_tier_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "product_id", "tier_id", name="tier_prices_key"),
    )
    op.create_table(
        "payment_polls",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("opened_at", TIME, server_default=NOW, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("asked_at", TIME, nullable=True),
        sa.Column("answered_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="payment_polls_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="payment_polls_key"),
    )
    op.create_index("payment_polls_due", "payment_polls", ["tenant_id", "connection", "due_at"])
    op.create_table(
        "top_ups",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("amount", MONEY, nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=True),
        sa.Column("url", TEXT, nullable=True),
        sa.Column("frame_url", TEXT, nullable=True),
        sa.Column("ip", INET(), nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="top_ups_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="top_ups_tenant_id_customer_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="top_ups_key"),
    )
    op.create_index(
        "top_ups_by_ip", "top_ups", ["tenant_id", "ip"], postgresql_where=sa.text("ip IS NOT NULL")
    )
    op.create_table(
        "users",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("email", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("password_hash", TEXT, nullable=False),
        sa.Column("sealed_totp", sa.LargeBinary(), nullable=True),
        sa.Column("totp_step", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint(
            "(role = 'customer') = (customer_id IS NOT NULL)", name="wallet_fits_role"
        ),
        sa.CheckConstraint(
            "role IN ('customer', 'operator', 'owner', 'finance', 'agent')", name="known_role"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="users_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="users_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="users_key"),
    )
    op.create_index(
        "one_account_per_email",
        "users",
        ["tenant_id", "email"],
        unique=True,
        postgresql_where=sa.text("customer_id IS NOT NULL"),
    )
    op.create_index(
        "one_member_per_email",
        "users",
        ["tenant_id", "email"],
        unique=True,
        postgresql_where=sa.text("customer_id IS NULL"),
    )
    op.create_table(
        "checkouts",
        _tenant_id(),
        sa.Column("order_id", TEXT, nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("calls", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("calling_until", TIME, nullable=True),
        sa.Column("reference", TEXT, nullable=True),
        sa.Column("url", TEXT, nullable=True),
        sa.Column("frame_url", TEXT, nullable=True),
        sa.Column("return_url", TEXT, nullable=True),
        sa.Column("buyer", JSONB(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="checkouts_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="checkouts_tenant_id_order_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "order_id", name="checkouts_key"),
    )
    op.create_index("checkouts_by_reference", "checkouts", ["tenant_id", "reference"])
    op.create_table(
        "codes",
        _tenant_id(),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("product_id", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("batch_id", TEXT, nullable=False),
        sa.Column("serial", TEXT, nullable=True),
        sa.Column("cost", MONEY, nullable=True),
        sa.Column("expires_on", sa.Date(), nullable=True),
        sa.Column("on_sale", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("order_id", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "batch_id", "product_id"],
            ["batches.tenant_id", "batches.id", "batches.product_id"],
            name="codes_tenant_id_batch_id_product_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="codes_tenant_id_order_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="codes_key"),
    )
    op.create_index("a_code_is_stocked_once", "codes", ["tenant_id", "fingerprint"], unique=True)
    op.create_index(
        "codes_expiring",
        "codes",
        ["tenant_id", "expires_on"],
        postgresql_where=sa.text("on_sale AND order_id IS NULL AND expires_on IS NOT NULL"),
    )
    op.create_index(
        "codes_free",
        "codes",
        ["tenant_id", "product_id", "id"],
        postgresql_where=sa.text("on_sale AND order_id IS NULL"),
    )
    op.create_index("codes_of_batch", "codes", ["tenant_id", "batch_id"])
    op.create_index(
        "codes_of_order",
        "codes",
        ["tenant_id", "order_id"],
        postgresql_where=sa.text("order_id IS NOT NULL"),
    )
    op.create_index(
        "codes_off_sale",
        "codes",
        ["tenant_id", "fingerprint"],
        postgresql_where=sa.text("NOT on_sale AND order_id IS NULL"),
    )
    op.create_table(
        "drills",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("ok", sa.Boolean(), nullable=False),
        sa.Column("report", JSONB(), nullable=False),
        sa.Column("made_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="drills_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="drills_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="drills_key"),
    )
    op.create_index("drills_in_order", "drills", ["tenant_id", "seq"])
    op.create_table(
        "full_drills",
        _tenant_id(),
        sa.Column("slug", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("status", TEXT, server_default="open", nullable=False),
        sa.Column("result", JSONB(), nullable=True),
        sa.Column("asked_at", TIME, server_default=NOW, nullable=False),
        sa.Column("started_at", TIME, nullable=True),
        sa.CheckConstraint("status IN ('open', 'passed', 'failed')", name="known_status"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="full_drills_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "slug", name="full_drills_key"),
    )
    op.create_index(
        "one_open_full_drill",
        "full_drills",
        ["tenant_id"],
        unique=True,
        postgresql_where=sa.text("status = 'open'"),
    )
    op.create_table(
        "statements",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("file_name", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("file", sa.LargeBinary(), nullable=False),
        sa.Column("uploaded_by", TEXT, nullable=False),
        sa.Column("layout", JSONB(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=True),
        sa.Column("last_day", sa.Date(), nullable=True),
        sa.Column("reading", JSONB(), nullable=True),
        sa.Column("checked_at", TIME, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="statements_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="statements_key"),
    )
    op.create_index(
        "one_statement_per_file", "statements", ["tenant_id", "connection", "digest"], unique=True
    )
    op.create_table(
        "statement_lines",
        _tenant_id(),
        sa.Column("statement_id", TEXT, nullable=False),
        sa.Column("verdict", TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("side", TEXT, nullable=True),
        sa.Column("first_row", sa.BigInteger(), nullable=True),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("reference", TEXT, nullable=True),
        sa.Column("happened_at", TIME, nullable=True),
        sa.Column("stated", MONEY, nullable=True),
        sa.Column("currency", TEXT, nullable=True),
        sa.Column("posted", MONEY, nullable=True),
        sa.Column("payment_id", TEXT, nullable=True),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("top_up_id", TEXT, nullable=True),
        sa.Column("codes_ordered", sa.BigInteger(), nullable=True),
        sa.Column("codes_delivered", sa.BigInteger(), nullable=True),
        sa.Column("remark", TEXT, nullable=True),
        sa.Column("detail", TEXT, nullable=True),
        sa.Column("alarm", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "statement_id"],
            ["statements.tenant_id", "statements.id"],
            name="statement_lines_tenant_id_statement_id_fk",
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "statement_id", "verdict", "position", name="statement_lines_key"
        ),
    )
    op.create_table(
        "imports",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("product_id", sa.BigInteger(), nullable=False),
        sa.Column("file_name", TEXT, nullable=True),
        sa.Column("language", TEXT, nullable=False),
        sa.Column("sheet", TEXT, nullable=True),
        sa.Column("code_column", sa.BigInteger(), nullable=True),
        sa.Column("whole_lines", sa.Boolean(), nullable=False),
        sa.Column("cost", MONEY, nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("reading", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("progress", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("sealed_file", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_codes", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_preview", sa.LargeBinary(), nullable=True),
        sa.Column("batch_id", TEXT, nullable=True),
        sa.Column("changed_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint(
            "status <> 'added' OR num_nonnulls(sealed_file, sealed_preview, sealed_codes) = 0",
            name="nothing_is_kept_once_added",
        ),
        sa.CheckConstraint(
            "status IN ('reading', 'refused', 'ready', 'adding', 'added')", name="known_status"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "batch_id", "product_id"],
            ["batches.tenant_id", "batches.id", "batches.product_id"],
            name="imports_tenant_id_batch_id_product_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "product_id"],
            ["products.tenant_id", "products.id"],
            name="imports_tenant_id_product_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="imports_key"),
    )
    op.create_table(
        "incidents",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=True),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("detail", TEXT, nullable=False),
        sa.Column("status", TEXT, server_default="open", nullable=False),
        sa.Column("opened_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("status IN ('open', 'resolved')", name="known_status"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="incidents_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="incidents_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="incidents_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="incidents_key"),
    )
    op.create_index("incidents_in_order", "incidents", ["tenant_id", "seq"])
    op.create_index(
        "one_open_incident_per_cause",
        "incidents",
        ["tenant_id", "kind", "event_id", "order_id"],
        unique=True,
        postgresql_nulls_not_distinct=True,
        postgresql_where="status = 'open'",
    )
    op.create_table(
        "audits",
        _tenant_id(),
        sa.Column("ran_at", TIME, nullable=True),
        sa.Column("full_at", TIME, nullable=True),
        sa.Column("wanted_at", TIME, nullable=True),
        sa.Column("repairs", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("findings", JSONB(), server_default="[]", nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="audits_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", name="audits_key"),
    )
    op.create_table(
        "unaudited",
        _tenant_id(),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("order_id", TEXT, nullable=True),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="unaudited_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "seq", name="unaudited_key"),
    )
    op.create_table(
        "logins",
        _tenant_id(),
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", TEXT, nullable=False),
        sa.Column("awaits_totp", sa.Boolean(), nullable=False),
        sa.Column("started_at", TIME, server_default=NOW, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "user_id"],
            ["users.tenant_id", "users.id"],
            name="logins_tenant_id_user_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "token_hash", name="logins_key"),
    )
    op.create_index("logins_of_user", "logins", ["tenant_id", "user_id"])
    op.create_table(
        "gate_counts",
        sa.Column("outcome", TEXT, nullable=False),
        sa.Column("is_drill", sa.Boolean(), nullable=False),
        sa.Column("bucket", sa.Double(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("outcome", "is_drill", "bucket", name="gate_counts_key"),
    )
    op.create_table(
        "alerts",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("examples", JSONB(), nullable=False),
        sa.Column("raised_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="alerts_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="alerts_key"),
    )
    op.create_index("alerts_by_time", "alerts", ["tenant_id", "kind", "raised_at"])
    op.create_table(
        "told_troubles",
        _tenant_id(),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("topic", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="told_troubles_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "kind", "subject", name="told_troubles_key"),
    )
    op.create_table(
        "mails",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("recipient", TEXT, nullable=False),
        sa.Column("language", TEXT, nullable=True),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("sealed_link", sa.LargeBinary(), nullable=True),
        sa.Column("status", TEXT, server_default="pending", nullable=False),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_error", TEXT, nullable=True),
        sa.Column("due_at", TIME, server_default=NOW, nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("sent_at", TIME, nullable=True),
        sa.CheckConstraint("status IN ('pending', 'sent', 'kept', 'failed')", name="known_status"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="mails_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="mails_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="mails_key"),
    )
    op.create_index("mails_in_order", "mails", ["tenant_id", "seq"])
    op.create_index(
        "mails_of_order",
        "mails",
        ["tenant_id", "order_id"],
        postgresql_where=sa.text("order_id IS NOT NULL"),
    )
    op.create_index(
        "mails_pending",
        "mails",
        ["tenant_id", "due_at"],
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index("mails_to", "mails", ["tenant_id", "recipient", "seq"])
    op.create_index("one_mail_per_cause", "mails", ["tenant_id", "cause"], unique=True)
    op.create_table(
        "messages",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("direction", TEXT, server_default="in", nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("provider_message_id", TEXT, nullable=True),
        sa.Column("status", TEXT, nullable=True),
        sa.Column("sender", TEXT, nullable=True),
        sa.Column("recipient", TEXT, nullable=True),
        sa.Column("text", TEXT, server_default="", nullable=False),
        sa.Column("segments", sa.BigInteger(), nullable=True),
        sa.Column("price", MONEY, server_default="0", nullable=False),
        sa.Column("cost", MONEY, nullable=True),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("event_id", TEXT, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("billed_at", TIME, nullable=True),
        sa.Column("origin", TEXT, nullable=True),
        sa.Column("connection", TEXT, nullable=True),
        sa.Column("bulk_id", TEXT, nullable=True),
        sa.Column("in_bulk", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("send_at", TIME, nullable=True),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("called_at", TIME, nullable=True),
        sa.Column("query_at", TIME, nullable=True),
        sa.Column("close_at", TIME, nullable=True),
        sa.Column("failure", TEXT, nullable=True),
        sa.Column("detail", TEXT, nullable=True),
        sa.CheckConstraint("direction IN ('in', 'out')", name="known_direction"),
        sa.CheckConstraint(
            "failure IN ('bad_number', 'opted_out', 'refused', 'expired', 'cancelled')",
            name="known_failure",
        ),
        sa.CheckConstraint("origin IN ('api', 'shop', 'agent', 'auto_reply')", name="known_origin"),
        sa.CheckConstraint(
            "status IN ('queued', 'unknown', 'sent', 'failed', 'undelivered', 'delivered', 'received')",
            name="known_status",
        ),
        sa.CheckConstraint("customer_id IS NOT NULL OR price = 0", name="only_a_wallet_pays"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "bulk_id"],
            ["bulks.tenant_id", "bulks.id"],
            name="messages_tenant_id_bulk_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["routes.tenant_id", "routes.connection"],
            name="messages_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="messages_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="messages_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="messages_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="messages_key"),
    )
    op.create_index("messages_by_time", "messages", ["tenant_id", "created_at"])
    op.create_index(
        "messages_from",
        "messages",
        ["tenant_id", "sender", "seq"],
        postgresql_where=sa.text("direction = 'in'"),
    )
    op.create_index(
        "messages_billed",
        "messages",
        ["tenant_id", "billed_at"],
        postgresql_where=sa.text("billed_at IS NOT NULL"),
    )
    op.create_index("messages_in_order", "messages", ["tenant_id", "seq"])
    op.create_index(
        "messages_of_bulk",
        "messages",
        ["tenant_id", "bulk_id", "seq"],
        postgresql_where=sa.text("bulk_id IS NOT NULL"),
    )
    op.create_index(
        "messages_in_talks",
        "messages",
        ["tenant_id", "customer_id", "seq"],
        postgresql_where=sa.text("bulk_id IS NULL"),
    )
    op.create_index("messages_of_customer", "messages", ["tenant_id", "customer_id", "seq"])
    op.create_index(
        "messages_to",
        "messages",
        ["tenant_id", "recipient", "seq"],
        postgresql_where=sa.text("direction = 'out'"),
    )
    op.create_index(
        "messages_to_close",
        "messages",
        ["tenant_id", "close_at"],
        postgresql_where=sa.text("close_at IS NOT NULL"),
    )
    op.create_index(
        "messages_to_query",
        "messages",
        ["tenant_id", "connection", "query_at"],
        postgresql_where=sa.text("query_at IS NOT NULL"),
    )
    op.create_index(
        "messages_to_send",
        "messages",
        ["tenant_id", "connection", "in_bulk", "send_at"],
        postgresql_where=sa.text("send_at IS NOT NULL"),
    )
    op.create_index(
        "messages_waiting",
        "messages",
        ["tenant_id", "customer_id", "connection", "in_bulk", "send_at"],
        postgresql_where=sa.text("send_at IS NOT NULL AND called_at IS NULL"),
    )
    op.create_index(
        "one_message_per_provider_id",
        "messages",
        ["tenant_id", "provider_message_id", "provider_code", "direction"],
        unique=True,
        postgresql_where=sa.text("provider_message_id IS NOT NULL"),
    )
    op.create_index(
        "own_messages",
        "messages",
        ["tenant_id", "created_at"],
        postgresql_where=sa.text("origin IN ('agent', 'auto_reply')"),
    )
    op.create_table(
        "numbers",
        _tenant_id(),
        sa.Column("number", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("since", TIME, server_default=NOW, nullable=False),
        sa.Column("listed_until", TIME, server_default=NOW, nullable=False),
        sa.Column("list_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["routes.tenant_id", "routes.connection"],
            name="numbers_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="numbers_tenant_id_customer_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "number", name="numbers_key"),
    )
    op.create_index("numbers_of_customer", "numbers", ["tenant_id", "customer_id"])
    op.create_index(
        "numbers_to_list",
        "numbers",
        ["tenant_id", "connection", "list_at"],
        postgresql_where=sa.text("list_at IS NOT NULL"),
    )
    op.create_table(
        "order_lines",
        _tenant_id(),
        sa.Column("order_id", TEXT, nullable=False),
        sa.Column("product_id", sa.BigInteger(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("sku", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("price", MONEY, nullable=False),
        sa.Column("quantity", sa.BigInteger(), nullable=False),
        sa.Column("awaited", sa.BigInteger(), server_default="0", nullable=False),
        sa.CheckConstraint(
            "quantity > 0 AND awaited BETWEEN 0 AND quantity", name="sane_quantities"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="order_lines_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "product_id"],
            ["products.tenant_id", "products.id"],
            name="order_lines_tenant_id_product_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "order_id", "product_id", name="order_lines_key"),
    )
    op.create_index(
        "lines_awaiting_stock",
        "order_lines",
        ["tenant_id", "product_id", "seq"],
        postgresql_where=sa.text("awaited > 0"),
    )
    op.create_table(
        "outbox",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("destination_id", TEXT, nullable=True),
        sa.Column("payload", JSONB(), nullable=False),
        sa.Column("status", TEXT, server_default="pending", nullable=False),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_error", TEXT, nullable=True),
        sa.Column("due_at", TIME, server_default=NOW, nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("retried_at", TIME, nullable=True),
        sa.Column("sent_at", TIME, nullable=True),
        sa.CheckConstraint("status IN ('pending', 'sent', 'failed')", name="known_status"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "destination_id"],
            ["destinations.tenant_id", "destinations.id"],
            name="outbox_tenant_id_destination_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="outbox_tenant_id_event_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="outbox_key"),
    )
    op.create_index(
        "one_write_per_destination",
        "outbox",
        ["tenant_id", "event_id", "destination_id"],
        unique=True,
    )
    op.create_index(
        "outbox_failed",
        "outbox",
        ["tenant_id", "destination_id", "seq"],
        postgresql_where=sa.text("status = 'failed'"),
    )
    op.create_index(
        "outbox_of_destination",
        "outbox",
        ["tenant_id", "destination_id", "seq"],
        postgresql_where=sa.text("destination_id IS NOT NULL"),
    )
    op.create_index(
        "outbox_pending",
        "outbox",
        ["tenant_id", "destination_id", "due_at"],
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_table(
        "payments",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("transaction_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=True),
        sa.Column("amount", MONEY, server_default="0", nullable=False),
        sa.Column("refunded", MONEY, server_default="0", nullable=False),
        sa.Column("fee", MONEY, server_default="0", nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("top_up_id", TEXT, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint(
            "status IN ('pending', 'failed', 'succeeded', 'cancelled', 'refunded', 'disputed')",
            name="known_status",
        ),
        sa.CheckConstraint("refunded BETWEEN 0 AND amount", name="no_more_back_than_came"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="payments_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="payments_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "top_up_id"],
            ["top_ups.tenant_id", "top_ups.id"],
            name="payments_tenant_id_top_up_id_fk",
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="payments_tenant_id_fk"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="payments_key"),
    )
    op.create_index(
        "one_payment_per_transaction",
        "payments",
        ["tenant_id", "transaction_id", "provider_code"],
        unique=True,
    )
    op.create_index("payments_in_order", "payments", ["tenant_id", "seq"])
    op.create_index("payments_of_customer", "payments", ["tenant_id", "customer_id", "seq"])
    op.create_index("payments_of_order", "payments", ["tenant_id", "order_id"])
    op.create_index(
        "payments_of_top_up",
        "payments",
        ["tenant_id", "top_up_id"],
        postgresql_where=sa.text("top_up_id IS NOT NULL"),
    )
    op.create_table(
        "sender_names",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("purpose", TEXT, nullable=False),
        sa.Column("status", TEXT, server_default="pending", nullable=False),
        sa.Column("connection", TEXT, nullable=True),
        sa.Column("reason", TEXT, nullable=True),
        sa.Column("asked_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("status <> 'approved' OR connection IS NOT NULL", name="has_a_route"),
        sa.CheckConstraint("status IN ('pending', 'approved', 'rejected')", name="known_status"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["routes.tenant_id", "routes.connection"],
            name="sender_names_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="sender_names_tenant_id_customer_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="sender_names_key"),
    )
    op.create_index(
        "one_request_per_name", "sender_names", ["tenant_id", "customer_id", "name"], unique=True
    )
    op.create_table(
        "threads",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("contact", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("number", TEXT, nullable=True),
        sa.Column("asked", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("language", TEXT, nullable=True),
        sa.Column("last_line_at", TIME, server_default=NOW, nullable=False),
        sa.Column("waiting_since", TIME, nullable=True),
        sa.Column("snoozed_until", TIME, nullable=True),
        sa.Column("unread", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("assignee", TEXT, nullable=True),
        sa.Column("linked_customer_id", TEXT, nullable=True),
        sa.CheckConstraint("status IN ('open', 'resolved')", name="known_status"),
        sa.CheckConstraint("order_id IS NULL OR number IS NULL", name="not_both_order_and_number"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="threads_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="threads_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "linked_customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="threads_tenant_id_linked_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="threads_tenant_id_order_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="threads_key"),
    )
    op.create_index(
        "one_thread_per_contact",
        "threads",
        ["tenant_id", "contact", "number", "customer_id"],
        unique=True,
        postgresql_nulls_not_distinct=True,
        postgresql_where="number IS NOT NULL",
    )
    op.create_index("one_thread_per_event", "threads", ["tenant_id", "event_id"], unique=True)
    op.create_index(
        "one_thread_per_order",
        "threads",
        ["tenant_id", "order_id"],
        unique=True,
        postgresql_where=sa.text("order_id IS NOT NULL"),
    )
    op.create_index(
        "threads_by_wait",
        "threads",
        ["tenant_id", "waiting_since", "last_line_at"],
        postgresql_where=sa.text("status = 'open' AND (number IS NULL OR customer_id IS NULL)"),
    )
    op.create_index("threads_in_order", "threads", ["tenant_id", "seq"], unique=True)
    op.create_index(
        "threads_linked",
        "threads",
        ["tenant_id", "linked_customer_id"],
        postgresql_where=sa.text("linked_customer_id IS NOT NULL"),
    )
    op.create_index(
        "threads_of_assignee",
        "threads",
        ["tenant_id", "assignee", "waiting_since", "last_line_at"],
        postgresql_where=sa.text("status = 'open' AND (number IS NULL OR customer_id IS NULL)"),
    )
    op.create_index("threads_of_contact", "threads", ["tenant_id", "contact"])
    op.create_index(
        "threads_resolved",
        "threads",
        ["tenant_id", "last_line_at"],
        postgresql_where=sa.text("status = 'resolved' AND (number IS NULL OR customer_id IS NULL)"),
    )
    op.create_index(
        "threads_resolved_by",
        "threads",
        ["tenant_id", "assignee", "last_line_at"],
        postgresql_where=sa.text("status = 'resolved' AND assignee IS NOT NULL"),
    )
    op.create_index(
        "threads_snoozed",
        "threads",
        ["tenant_id", "snoozed_until"],
        postgresql_where=sa.text("snoozed_until IS NOT NULL"),
    )
    op.create_index(
        "threads_unread",
        "threads",
        ["tenant_id", "unread"],
        postgresql_where=sa.text(
            "status = 'open' AND (number IS NULL OR customer_id IS NULL) AND unread > 0"
        ),
    )
    op.create_table(
        "showings",
        _tenant_id(),
        sa.Column("order_id", TEXT, nullable=False),
        sa.Column("newest_delivery", sa.BigInteger(), nullable=False),
        sa.Column("way", TEXT, nullable=False),
        sa.Column("ip", TEXT, nullable=True),
        sa.Column("browser", TEXT, nullable=False),
        sa.Column("shown_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("way IN ('page', 'file', 'api')", name="known_way"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="showings_tenant_id_order_id_fk",
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "order_id", "newest_delivery", "way", name="showings_key"
        ),
    )
    op.create_table(
        "deliveries",
        _tenant_id(),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("order_id", TEXT, nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("code_id", sa.BigInteger(), nullable=False),
        sa.Column("provider_code", TEXT, nullable=False),
        sa.Column("transaction_id", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("delivered_at", TIME, server_default=NOW, nullable=False),
        sa.Column("voided_at", TIME, nullable=True),
        sa.Column("extra", sa.Boolean(), server_default="false", nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "code_id"],
            ["codes.tenant_id", "codes.id"],
            name="deliveries_tenant_id_code_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="deliveries_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="deliveries_tenant_id_order_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="deliveries_key"),
    )
    op.create_index("a_code_is_delivered_once", "deliveries", ["tenant_id", "code_id"], unique=True)
    op.create_index("deliveries_by_time", "deliveries", ["tenant_id", "delivered_at"])
    op.create_index("deliveries_of_order", "deliveries", ["tenant_id", "order_id"])
    op.create_index(
        "one_allocation_per_transaction",
        "deliveries",
        ["tenant_id", "transaction_id", "provider_code", "slot"],
        unique=True,
        postgresql_where=sa.text("voided_at IS NULL"),
    )
    op.create_index(
        "one_delivery_per_slot",
        "deliveries",
        ["tenant_id", "order_id", "slot"],
        unique=True,
        postgresql_where=sa.text("voided_at IS NULL"),
    )
    op.create_table(
        "reviews",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("payment_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("allowed", MONEY, nullable=False),
        sa.Column("counted", MONEY, nullable=False),
        sa.Column("opened_at", TIME, server_default=NOW, nullable=False),
        sa.Column("ended_at", TIME, nullable=True),
        sa.Column("released_by", TEXT, nullable=True),
        sa.CheckConstraint("status IN ('open', 'released', 'returned')", name="known_status"),
        sa.CheckConstraint(
            "reason IN ('first_purchase', 'daily_per_customer', 'daily_per_email', 'daily_per_ip')",
            name="known_reason",
        ),
        sa.CheckConstraint("(status = 'open') = (ended_at IS NULL)", name="open_until_it_ends"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "payment_id"],
            ["payments.tenant_id", "payments.id"],
            name="reviews_tenant_id_payment_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="reviews_key"),
    )
    op.create_index("one_review_per_payment", "reviews", ["tenant_id", "payment_id"], unique=True)
    op.create_index("reviews_in_order", "reviews", ["tenant_id", "seq"])
    op.create_index(
        "reviews_open", "reviews", ["tenant_id", "seq"], postgresql_where=sa.text("status = 'open'")
    )
    op.create_table(
        "refunds",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("way", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("payment_id", TEXT, nullable=True),
        sa.Column("connection", TEXT, nullable=True),
        sa.Column("amount", MONEY, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("asked_by", TEXT, nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("detail", JSONB(), nullable=True),
        sa.Column("provider_id", TEXT, nullable=True),
        sa.Column("gone_otherwise", MONEY, server_default="0", nullable=False),
        sa.Column("surplus_spent", MONEY, server_default="0", nullable=False),
        sa.Column("known_ids", JSONB(), nullable=True),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("calls", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("due_at", TIME, nullable=True),
        sa.Column("checked_at", TIME, nullable=True),
        sa.Column("called_at", TIME, nullable=True),
        sa.Column("doubted_at", TIME, nullable=True),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint("way IN ('source', 'by_hand', 'wallet')", name="known_way"),
        sa.CheckConstraint(
            "status IN ('queued', 'unknown', 'pending', 'succeeded', 'failed')", name="known_status"
        ),
        sa.CheckConstraint("amount > 0", name="positive_amount"),
        sa.CheckConstraint("(way = 'wallet') = (payment_id IS NULL)", name="source_is_a_payment"),
        sa.CheckConstraint(
            "(status IN ('succeeded', 'failed')) = (due_at IS NULL)", name="open_refund_is_due"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="refunds_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="refunds_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="refunds_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "payment_id"],
            ["payments.tenant_id", "payments.id"],
            name="refunds_tenant_id_payment_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["connections.tenant_id", "connections.name"],
            name="refunds_tenant_id_connection_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="refunds_key"),
    )
    op.create_index("one_refund_per_event", "refunds", ["tenant_id", "event_id"], unique=True)
    op.create_index("refunds_of_payment", "refunds", ["tenant_id", "payment_id"])
    op.create_index("refunds_in_order", "refunds", ["tenant_id", "seq"])
    op.create_index("refunds_of_order", "refunds", ["tenant_id", "order_id"])
    op.create_index(
        "refunds_due",
        "refunds",
        ["tenant_id", "connection", "due_at"],
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "holds",
        _tenant_id(),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("message_id", TEXT, nullable=True),
        sa.Column("review_id", TEXT, nullable=True),
        sa.Column("refund_id", TEXT, nullable=True),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("amount", MONEY, nullable=False),
        sa.CheckConstraint("amount > 0", name="positive_amount"),
        sa.CheckConstraint(
            "num_nonnulls(order_id, message_id, review_id, refund_id) = 1", name="one_purpose"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="holds_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "message_id"],
            ["messages.tenant_id", "messages.id"],
            name="holds_tenant_id_message_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="holds_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "review_id"],
            ["reviews.tenant_id", "reviews.id"],
            name="holds_tenant_id_review_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "refund_id"],
            ["refunds.tenant_id", "refunds.id"],
            name="holds_tenant_id_refund_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "seq", name="holds_key"),
    )
    op.create_index(
        "one_hold_per_review",
        "holds",
        ["tenant_id", "review_id"],
        unique=True,
        postgresql_where=sa.text("review_id IS NOT NULL"),
    )
    op.create_index(
        "one_hold_per_refund",
        "holds",
        ["tenant_id", "refund_id"],
        unique=True,
        postgresql_where=sa.text("refund_id IS NOT NULL"),
    )
    op.create_index("holds_of_wallet", "holds", ["tenant_id", "customer_id"])
    op.create_index("one_hold_per_message", "holds", ["tenant_id", "message_id"], unique=True)
    op.create_index("one_hold_per_order", "holds", ["tenant_id", "order_id"], unique=True)
    op.create_table(
        "ledger",
        _tenant_id(),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("from_account", TEXT, nullable=False),
        sa.Column("to_account", TEXT, nullable=False),
        sa.Column("amount", MONEY, nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("balance_after", MONEY, nullable=False),
        sa.Column("order_id", TEXT, nullable=True),
        sa.Column("payment_id", TEXT, nullable=True),
        sa.Column("message_id", TEXT, nullable=True),
        sa.Column("reverses", TEXT, nullable=True),
        sa.Column("posted_at", TIME, server_default=NOW, nullable=False),
        sa.CheckConstraint(
            "(kind, from_account, to_account) IN (('payment', 'provider', 'wallet'), ('purchase', 'wallet', 'sales'), ('return', 'sales', 'wallet'), ('refund', 'wallet', 'provider'), ('sms_in', 'wallet', 'sms_revenue'), ('sms_out', 'wallet', 'sms_revenue'), ('adjustment', 'adjustments', 'wallet'), ('adjustment', 'wallet', 'adjustments')) OR kind = 'reversal'",
            name="kind_fixes_the_accounts",
        ),
        sa.CheckConstraint(
            "(kind = 'reversal') = (reverses IS NOT NULL)", name="reversal_names_a_row"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "reverses"],
            ["ledger.tenant_id", "ledger.id"],
            name="ledger_tenant_id_reverses_fk",
        ),
        sa.CheckConstraint("amount > 0", name="positive_amount"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="ledger_tenant_id_customer_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="ledger_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "message_id"],
            ["messages.tenant_id", "messages.id"],
            name="ledger_tenant_id_message_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "order_id"],
            ["orders.tenant_id", "orders.id"],
            name="ledger_tenant_id_order_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "payment_id"],
            ["payments.tenant_id", "payments.id"],
            name="ledger_tenant_id_payment_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name="ledger_key"),
    )
    op.create_index("ledger_by_kind", "ledger", ["tenant_id", "kind", "posted_at"])
    op.create_index("ledger_by_time", "ledger", ["tenant_id", "posted_at"])
    op.create_index("ledger_in_order", "ledger", ["tenant_id", "seq"])
    op.create_index(
        "ledger_of_order",
        "ledger",
        ["tenant_id", "order_id"],
        postgresql_where=sa.text("order_id IS NOT NULL"),
    )
    op.create_index("ledger_of_wallet", "ledger", ["tenant_id", "customer_id", "seq"])
    op.create_index(
        "one_charge_per_message",
        "ledger",
        ["tenant_id", "message_id"],
        unique=True,
        postgresql_where=sa.text("message_id IS NOT NULL"),
    )
    op.create_index(
        "one_credit_per_payment",
        "ledger",
        ["tenant_id", "payment_id"],
        unique=True,
        postgresql_where=sa.text("kind = 'payment'"),
    )
    op.create_index(
        "one_debit_per_event",
        "ledger",
        ["tenant_id", "event_id"],
        unique=True,
        postgresql_where=sa.text("kind IN ('purchase', 'sms_in', 'sms_out')"),
    )
    op.create_index(
        "one_purchase_per_order",
        "ledger",
        ["tenant_id", "order_id"],
        unique=True,
        postgresql_where=sa.text("kind = 'purchase'"),
    )
    op.create_index(
        "one_row_per_event_and_kind",
        "ledger",
        ["tenant_id", "event_id", "kind", "reverses"],
        unique=True,
        postgresql_nulls_not_distinct=True,
    )
    op.create_index(
        "one_reversal_per_row",
        "ledger",
        ["tenant_id", "reverses"],
        unique=True,
        postgresql_where=sa.text("reverses IS NOT NULL"),
    )
    op.create_index(
        "money_back_of_payment",
        "ledger",
        ["tenant_id", "payment_id"],
        postgresql_where=sa.text("kind IN ('refund', 'reversal')"),
    )
    op.create_table(
        "lines",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("thread_id", TEXT, nullable=False),
        sa.Column("message_id", TEXT, nullable=True),
        sa.Column("author", TEXT, nullable=True),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("phrase", JSONB(), nullable=True),
        sa.Column("written_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="lines_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "message_id"],
            ["messages.tenant_id", "messages.id"],
            name="lines_tenant_id_message_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "thread_id"],
            ["threads.tenant_id", "threads.id"],
            name="lines_tenant_id_thread_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", name="one_line_per_event"),
    )
    op.create_index("lines_of_thread", "lines", ["tenant_id", "thread_id", "seq"])
    op.create_index(
        "one_line_per_message",
        "lines",
        ["tenant_id", "message_id"],
        unique=True,
        postgresql_where=sa.text("message_id IS NOT NULL"),
    )
    op.create_table(
        "notes",
        _tenant_id(),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("thread_id", TEXT, nullable=False),
        sa.Column("author", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("written_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "event_id"],
            ["events.tenant_id", "events.id"],
            name="notes_tenant_id_event_id_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "thread_id"],
            ["threads.tenant_id", "threads.id"],
            name="notes_tenant_id_thread_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "event_id", name="notes_key"),
    )
    op.create_index("notes_of_thread", "notes", ["tenant_id", "thread_id", "written_at"])
    op.create_table(
        "thread_tags",
        _tenant_id(),
        sa.Column("thread_id", TEXT, nullable=False),
        sa.Column("tag", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "thread_id"],
            ["threads.tenant_id", "threads.id"],
            name="thread_tags_tenant_id_thread_id_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "thread_id", "tag", name="thread_tags_key"),
    )
    op.create_index("threads_of_tag", "thread_tags", ["tenant_id", "tag", "thread_id"])
    op.create_table(
        "thread_words",
        _tenant_id(),
        sa.Column("word", TEXT, nullable=False),
        sa.Column("thread_seq", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "thread_seq"],
            ["threads.tenant_id", "threads.seq"],
            name="thread_words_tenant_id_thread_seq_fk",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "word", "thread_seq", name="thread_words_key"),
    )
    op.create_index("words_of_thread", "thread_words", ["tenant_id", "thread_seq", "word"])
