"""STOP and START. Each holds for one sending customer, or for the tenant's own numbers."""

from collections.abc import Collection
from datetime import datetime

from models import query
from tenants.scope import current_vault
from tenants.vault import Vault

_HIDDEN = "anonymous-"


def record(
    contact: str, customer_id: str | None, event_id: str, at: datetime | None, *, stopped: bool
) -> bool:
    """False if a later word stands. `at` is the provider's time; without it, the event's counts."""
    query.run(
        """
        UPDATE opt_outs SET contact = :contact
        WHERE contact = :hidden AND customer_id IS NOT DISTINCT FROM :customer_id
        """,
        contact=contact,
        hidden=_hidden(current_vault(), contact),
        customer_id=customer_id,
    )
    return bool(
        query.run(
            """
            INSERT INTO opt_outs AS o (contact, customer_id, stopped, said_at)
            SELECT :contact, :customer_id, :stopped, least(:at, received_at)
            FROM events WHERE id = :event_id
            ON CONFLICT (tenant_id, contact, customer_id)
            DO UPDATE SET stopped = excluded.stopped, said_at = excluded.said_at
            WHERE excluded.said_at >= o.said_at
            """,
            contact=contact,
            customer_id=customer_id,
            event_id=event_id,
            at=at,
            stopped=stopped,
        ).rowcount
    )


def among(contacts: Collection[str], customer_id: str | None) -> set[str]:
    """Those whose last word was STOP."""
    vault = current_vault()
    known_as = {name: it for it in contacts for name in (it, _hidden(vault, it))}
    found = query.rows(
        """
        SELECT contact FROM opt_outs
        WHERE contact = ANY (CAST(:contacts AS text[])) AND stopped
          AND customer_id IS NOT DISTINCT FROM :customer_id
        """,
        contacts=list(known_as),
        customer_id=customer_id,
    )
    return {known_as[row.contact] for row in found}


def hide(contacts: Collection[str], customer_ids: Collection[str]) -> None:
    """What these contacts told the tenant, and anyone told these customers. It still holds."""
    found = query.rows(
        """
        SELECT seq, contact FROM opt_outs WHERE customer_id = ANY (CAST(:ids AS text[]))
            OR (customer_id IS NULL AND contact = ANY (CAST(:contacts AS text[])))
        """,
        contacts=list(contacts),
        ids=list(customer_ids),
    )
    vault = current_vault()
    query.run(
        """
        UPDATE opt_outs o SET contact = it.hidden
        FROM unnest(CAST(:seqs AS bigint[]), CAST(:hidden AS text[])) it (seq, hidden)
        WHERE o.seq = it.seq
        """,
        seqs=[it.seq for it in found],
        hidden=[_hidden(vault, it.contact) for it in found],
    )


def _hidden(vault: Vault, contact: str) -> str:
    """Keyed, since all numbers can be tried. No code holds a line break, so it is no code's."""
    return _HIDDEN + vault.fingerprint(f"opt-out\n{contact}").hex()[:32]
