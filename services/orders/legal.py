"""Publishes and finds a shop's terms, privacy notice and refund policy."""

from models import LegalPage, db, query
from models.base import new_id
from services.common import shop_settings
from services.common.i18n import LANGUAGES, _, current_language
from tenants import shop_cache


def title(kind: str) -> str:
    return {"terms": _("Terms of sale"), "privacy": _("Privacy"), "refunds": _("Refunds")}[kind]


@shop_cache.cached
def in_force() -> dict[tuple[str, str], str]:
    """Return the ids of the texts in force, by kind and language."""
    newest = query.rows(
        """
        SELECT DISTINCT ON (kind, language) kind, language, id, text <> '' AS is_up
        FROM legal_pages ORDER BY kind, language, seq DESC
        """
    )
    return {(row.kind, row.language): row.id for row in newest if row.is_up}


def for_the_reader() -> dict[str, str]:
    """Return a text's id for each kind: in the reader's language, or the shop's, or else any."""
    preferred = [current_language(), shop_settings.current().language, *LANGUAGES]
    ranked = sorted(in_force().items(), key=lambda item: -preferred.index(item[0][1]))
    return {kind: page_id for (kind, _language), page_id in ranked}


def get(page_id: str | None) -> LegalPage | None:
    return (
        db.session.get(LegalPage, (shop_settings.current().tenant_id, page_id)) if page_id else None
    )


def publish(kind: str, language: str, text: str) -> bool:
    """Publish a text, and return False if it is in force already. An empty one removes the page."""
    before = get(in_force().get((kind, language)))
    if text == (before.text if before else ""):
        return False
    page = LegalPage(id=new_id("txt"), kind=kind, language=language, text=text, is_markdown=True)
    db.session.add(page)
    return True
