"""Says how the statements that iyzico exports are read.

Its status column holds the type of a row, which the reader allows for.
"""

from providers.statement import StatementFormat

STATEMENT_FORMAT = StatementFormat(
    time_zone="Europe/Istanbul",
    columns={
        "transaction": {230: "iyzicoodemeno"},
        "reference": {
            80: "basketid sepetno sepetnumarasi",
            130: "conversationid paymentconversationid",
        },
        "amount": {150: "paidprice"},
    },
)
