"""Says how the statements that Przelewy24 exports are read."""

from providers.statement import StatementFormat

STATEMENT_FORMAT = StatementFormat(
    time_zone="Europe/Warsaw",
    columns={
        "transaction": {260: "p24orderid"},
        "reference": {60: "sessionid idsesji sesja p24sessionid"},
    },
)
