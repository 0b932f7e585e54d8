"""Says how the statements that PayU exports are read.

Its "ID transakcji" is not the id that its notifications carry, so a file is matched by the order.
"""

from providers.statement import StatementFormat

STATEMENT_FORMAT = StatementFormat(
    time_zone="Europe/Warsaw",
    columns={
        "reference": {40: "extorderid externalorderid zewnetrznyidzamowienia"},
    },
)
