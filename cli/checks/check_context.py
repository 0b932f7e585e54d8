"""Defines what the doctor's checks are given, and what they give back."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Literal

import psycopg
from pydantic import ValidationError

from providers.fields import field_errors
from services.gate.gate_pool import GatePool
from settings import Settings

RUN_MIGRATE = "Run `paidonce migrate`."


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str | None = None


Check = Generator[Finding, None, str]


class Skipped(Exception):
    """A check cannot run, for a reason that an earlier check has reported."""


class CheckContext:
    """What the checks share: the settings, and the database pools once they are open."""

    def __init__(self) -> None:
        self.setting_errors: dict[str, str] = {}
        self.settings = self._readable_settings()
        self.is_private = not self.settings.database_url
        self.is_migrated = True
        self.pool: GatePool | None = None
        self.gate_pool: GatePool | None = None

    def _readable_settings(self) -> Settings:
        """Read the settings. One that is invalid is noted, and takes its default."""
        try:
            return Settings()
        except ValidationError as error:
            self.setting_errors = dict(field_errors(error))
        defaults = {
            alias: field.get_default(call_default_factory=True)
            for name, field in Settings.model_fields.items()
            if (alias := str(field.validation_alias or name)) in self.setting_errors
        }
        return Settings(**defaults)

    def rows(self, sql: str, *, restricted: bool = False) -> list[Any]:
        """Run a query on the gate's kind of connection, which gives up on a stalled server."""

        def ask(database: psycopg.Connection[Any]) -> list[Any]:
            with database.transaction():
                if restricted:
                    database.execute("SELECT enter_scope(NULL)")
                return database.execute(sql).fetchall()

        if self.pool is None:
            raise Skipped("It needs the database.")
        return self.pool.run(ask)

    def gauges(self) -> dict[tuple[str, str | None], float]:
        """Return the gauges of waiting work that are not zero, by name and label."""
        if self.rows("SELECT FROM installation WHERE restored_to IS NOT NULL"):
            raise Skipped("Work waits on purpose during the hold.")
        rows = self.rows("SELECT * FROM across_tenants_gauges()")
        return {(name, label): value for name, label, value in rows if value}
