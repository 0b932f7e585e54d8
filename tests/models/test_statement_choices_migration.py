"""Migration 0013 keeps what was chosen for providers' statements, and for their connections."""

import json

from alembic import command
from sqlalchemy import NullPool, create_engine, text

from cli.migrate import alembic_config
from tests.support.files.statements import lines, meanings, upload
from tests.support.visitors import staff

HEADER = "Beleg;Betrag;Tutar;Tag;Sonuç"
CHOSEN = {"columns": {"transaction": 0, "amount": 1, "moment": 3}, "minor_units": True}
LAYOUTS = {
    "headed": CHOSEN | {"titles": HEADER.split(";"), "examples": [], "time_zone": "Asia/Tokyo"},
    "bare": CHOSEN | {"titles": [""] * 4, "examples": ["Zofia"] * 4, "time_zone": None},
}
READING = {
    **dict.fromkeys(("first_day", "last_day"), "2026-01-05"),
    **dict.fromkeys(("period_zone", "file_zone"), "UTC"),
    **{"has_times": False, "minor_units": True, "unknown_words": [], "undated": 0},
    **{"sheet": None, "to_look_at": 1},
}


def migrated(installation):
    """The saved choices, and by its name each layout and reading, after the migration."""
    engine = create_engine(
        "postgresql+psycopg://", creator=installation.connect, poolclass=NullPool
    )
    with engine.connect() as connection:  # It is rolled back.
        run = connection.exec_driver_sql
        run("CREATE SCHEMA old_layouts; SET LOCAL search_path = old_layouts")
        command.upgrade(alembic_config(connection), "0012")
        run("SET LOCAL session_replication_role = replica")
        for name, layout in LAYOUTS.items():
            values = {"name": name, "layout": json.dumps(layout), "reading": json.dumps(READING)}
            for insert in (
                """connections (tenant_id, name, provider, provider_code, version, statement_layout)
                VALUES (1, :name, 'standard', :name, 1, CAST(:layout AS jsonb))""",
                """statements (tenant_id, id, connection, file_name, digest, uploaded_by, layout,
                               reading)
                VALUES (1, :name, :name, '', '', '', CAST(:layout AS jsonb),
                        CAST(:reading AS jsonb))""",
            ):
                connection.execute(text(f"INSERT INTO {insert}"), values)
        command.upgrade(alembic_config(connection), "0013")
        saved = run("SELECT importer, header, CAST(choices AS text) FROM saved_choices").all()
        kept = run("SELECT id, CAST(layout AS text), CAST(reading AS text) FROM statements").all()
    return saved, {name: rest for name, *rest in kept}


def test_old_layouts_read_their_own_files_and_later_ones_as_before(installation, shop):
    saved, kept = migrated(installation)
    finance = staff(shop, "finance")
    files = {
        "headed": f"{HEADER}\na;1250;9;2026-01-05;Başarılı\nb;700;9;2026-01-05;Başarısız",
        "bare": "a;1250;9;2026-01-05",
    }
    twelve_fifty = ("Missing here", "a", "12.50", "")
    assert "Zofia" not in str(kept)

    for name, file in files.items():
        page = upload(finance, file)
        shop.sql(
            "UPDATE statements SET layout = %s, reading = %s, sealed_examples = NULL,"
            " checked_at = now() WHERE id = %s",
            *kept[name],
            page.path.rpartition("/")[2],
        )
        page = finance.get(page.url)
        assert meanings(page)[:4] == ["transaction", "amount", "", "moment"]
        assert [line for line in lines(page.submit("Check again")) if line[0] != "Left out"] == [
            twelve_fifty
        ]

    for row in saved:
        shop.sql(
            "INSERT INTO saved_choices (tenant_id, owner, importer, header, choices)"
            " VALUES (%s, 'pay', %s, %s, %s)",
            shop.id,
            *row,
        )
    later = upload(finance, files["headed"] + "\n")
    assert lines(later) == [("Left out", "b", "7.00", ""), twelve_fifty]
    assert "read in Asia/Tokyo" in later
    assert lines(upload(finance, "Tag;Betrag;Beleg\n2026-01-05;1250;a")) == [twelve_fifty]
    assert lines(upload(finance, files["bare"] + "\n")) == [twelve_fifty]
