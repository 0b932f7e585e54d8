"""Says how the statements that PayTR exports are read."""

from providers.statement import StatementFormat

STATEMENT_FORMAT = StatementFormat(
    time_zone="Europe/Istanbul",
    columns={
        "transaction": {150: "merchantoid"},
    },
)
