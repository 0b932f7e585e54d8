"""Says how the statements that Stripe exports are read.

Its "id" is not the id that its notifications carry, so such a file is matched by its second id.
It prints times in UTC and says so in the column's name, so it needs no time zone here.
A balance report is in the account's currency, and has the buyer's in the "Customer Facing" columns.
"""

from providers.statement import StatementFormat

STATEMENT_FORMAT = StatementFormat(
    columns={
        "transaction": {50: "paymentintentid paymentintent", 350: "sourceid source chargeid"},
        "reference": {
            20: "orderidmetadata paymentmetadataorderid metadataorderid",
            160: "checkoutsessionid clientreferenceid",
        },
        "original": {50: "customerfacingamount"},
        "original_currency": {50: "customerfacingcurrency"},
        "result": {150: "captured"},
        "type": {50: "reportingcategory"},
        "moment": {50: "createdutc createddateutc"},
    },
)
