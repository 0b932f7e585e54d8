"""Saves and finds the pages that an owner writes, and lists the links of the shop's footer."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeVar

from sqlalchemy import delete, select

from models import FreePage, db, query
from services.common import formats, shop_settings
from services.common.i18n import LANGUAGES, _, current_language
from services.common.refusals import Conflict, Invalid
from tenants import shop_cache

MAX_PAGES = 100
SLUG_PATTERN = "[a-z0-9][a-z0-9_-]{0,79}"

# One statement for both kinds, since every page of the storefront has the footer.
_FOOTER = """
    SELECT * FROM (
        SELECT DISTINCT ON (kind, language) true AS is_legal, kind AS slug, language, '' AS title,
               text <> '' AS is_shown
        FROM legal_pages ORDER BY kind, language, seq DESC
    ) legal WHERE is_shown
    UNION ALL SELECT false, slug, language, title, in_footer FROM free_pages
"""


class _InALanguage(Protocol):
    @property
    def language(self) -> str: ...


Version = TypeVar("Version", bound=_InALanguage)


def _best(versions: Iterable[Version]) -> Version | None:
    """Return the version in the reader's language, or the shop's, or else any."""
    preferred = [current_language(), shop_settings.current().language, *LANGUAGES]
    return min(versions, key=lambda version: preferred.index(version.language), default=None)


def for_the_reader(slug: str) -> FreePage | None:
    return _best(db.session.scalars(select(FreePage).filter_by(slug=slug)))


def find(slug: str, language: str) -> FreePage | None:
    return db.session.scalar(select(FreePage).filter_by(slug=slug, language=language))


def overview() -> dict[str, dict[str, str]]:
    """Return each page's titles by language, by its slug. The shop's language comes first."""
    pages: dict[str, dict[str, str]] = {}
    sql = "SELECT slug, language, title FROM free_pages ORDER BY slug, language <> :ours, language"
    for page in query.rows(sql, ours=shop_settings.current().language):
        pages.setdefault(page.slug, {})[page.language] = page.title
    return pages


def footer_links() -> Sequence[Any]:
    """Return the free pages of the footer, and then the legal ones, each in its best language."""
    return _footer_links(current_language())


@shop_cache.cached
def _footer_links(_language: str) -> Sequence[Any]:
    versions: dict[tuple[bool, str], list[Any]] = {}
    for row in query.rows(_FOOTER):
        versions.setdefault((row.is_legal, row.slug), []).append(row)
    best = (_best(rows) for _key, rows in sorted(versions.items()))
    return [row for row in best if row and row.is_shown]


def new_slug(typed: str | None, title: str) -> str:
    """Return the address of a new page: the one that was typed, or else one made from its title."""
    query.lock_name("free pages")
    slug = (typed or "-".join(re.findall("[a-z0-9]+", formats.folded(title)))[:80]).lower()
    if not re.fullmatch(SLUG_PATTERN, slug):
        raise Invalid(_("Use only the letters a to z, digits and hyphens."), field="slug")
    taken = overview()
    if slug in taken:
        raise Conflict(_("There is already a page at /pages/%(slug)s.", slug=slug), field="slug")
    if len(taken) >= MAX_PAGES:
        raise Conflict(_("A shop can have at most %(most)s pages.", most=MAX_PAGES))
    return slug


def save(slug: str, language: str, title: str, text: str, *, in_footer: bool) -> None:
    """Publish a page in one language. Whether it is in the footer holds for all its languages."""
    query.run(
        """
        WITH others AS (
            UPDATE free_pages SET in_footer = :in_footer
            WHERE slug = :slug AND language <> :language
        )
        INSERT INTO free_pages (slug, language, title, text, in_footer)
        VALUES (:slug, :language, :title, :text, :in_footer)
        ON CONFLICT (tenant_id, slug, language)
        DO UPDATE SET title = :title, text = :text, in_footer = :in_footer
        """,
        slug=slug,
        language=language,
        title=title,
        text=text,
        in_footer=in_footer,
    )


def remove(slug: str, language: str) -> None:
    db.session.execute(delete(FreePage).filter_by(slug=slug, language=language))
