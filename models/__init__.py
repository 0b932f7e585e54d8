"""Defines the tables and their constraints. Functions, policies and grants are in `sql/`."""

from models.attachments import Attachment, AttachmentChunk
from models.audits import Audit, Unaudited
from models.base import Base, db
from models.campaigns import Campaign, OptOutLink, SavedList, SavedRecipient, SmsTemplate
from models.catalogue import Batch, Code, Group, Product, SoldCode
from models.connections import Connection, ConnectionSettings
from models.content import Consent, Contract, FreePage
from models.crm import CrmEntry, Destination, OutboxRow
from models.drills import Drill, FullDrill
from models.events import (
    Attempt,
    AttemptEvent,
    Erasure,
    Event,
    RefusalCount,
    RepeatCount,
    RepeatedEvent,
)
from models.fulfilments import Fulfilment, FulfilmentCall, ProductSource
from models.imports import Import, InvitationRun, SavedChoice, StagedPicture
from models.inbox import CannedReply, InboxLine, Note, Thread, ThreadKey, ThreadTag, ThreadWord
from models.incidents import Incident
from models.mail import Mail
from models.mailboxes import Mailbox, ReceivedMail
from models.messages import Message
from models.money.ledger import Customer, Hold, LedgerRow
from models.money.payments import Payment, PaymentPoll, TopUp
from models.money.receipts import (
    Amendment,
    DocumentNumber,
    FormerBuyer,
    FormerLetterhead,
    Unnumbered,
)
from models.money.refunds import Refund
from models.money.reviews import Review
from models.money.statements import Statement, StatementLine
from models.money.totals import ProductTotal, SalesTotal, StaleTotal
from models.orders import Checkout, CodeView, Delivery, Order, OrderLine
from models.pricing import Coupon, SalePrice, Tier, TierPrice
from models.shops import Image, LegalPage, Redirect, Seller, Shop
from models.sms import AutoReply, Number, OptOut, Rate, Route, SenderName, TierRate
from models.supplier_catalogues import ExchangeRate, FollowedPrice, SupplierAccount, SupplierItem
from models.tenants import ApiKey, Domain, Installation, SecretKey, Tenant
from models.users import Activity, Login, OneTimeLink, User
from models.watch import Alert, AlertedProblem, GateCount
from models.whatsapp import WhatsAppDownload, WhatsAppMessage

__all__ = [
    "Activity",
    "Alert",
    "AlertedProblem",
    "Amendment",
    "ApiKey",
    "Attachment",
    "AttachmentChunk",
    "Attempt",
    "AttemptEvent",
    "Audit",
    "AutoReply",
    "Base",
    "Batch",
    "Campaign",
    "CannedReply",
    "Checkout",
    "Code",
    "CodeView",
    "Connection",
    "ConnectionSettings",
    "Consent",
    "Contract",
    "Coupon",
    "CrmEntry",
    "Customer",
    "Delivery",
    "Destination",
    "DocumentNumber",
    "Domain",
    "Drill",
    "Erasure",
    "Event",
    "ExchangeRate",
    "FollowedPrice",
    "FormerBuyer",
    "FormerLetterhead",
    "FreePage",
    "Fulfilment",
    "FulfilmentCall",
    "FullDrill",
    "GateCount",
    "Group",
    "Hold",
    "Image",
    "Import",
    "InboxLine",
    "Incident",
    "Installation",
    "InvitationRun",
    "LedgerRow",
    "LegalPage",
    "Login",
    "Mail",
    "Mailbox",
    "Message",
    "Note",
    "Number",
    "OneTimeLink",
    "OptOut",
    "OptOutLink",
    "Order",
    "OrderLine",
    "OutboxRow",
    "Payment",
    "PaymentPoll",
    "Product",
    "ProductSource",
    "ProductTotal",
    "Rate",
    "ReceivedMail",
    "Redirect",
    "Refund",
    "RefusalCount",
    "RepeatCount",
    "RepeatedEvent",
    "Review",
    "Route",
    "SalePrice",
    "SalesTotal",
    "SavedChoice",
    "SavedList",
    "SavedRecipient",
    "SecretKey",
    "Seller",
    "SenderName",
    "Shop",
    "SmsTemplate",
    "SoldCode",
    "StagedPicture",
    "StaleTotal",
    "Statement",
    "StatementLine",
    "SupplierAccount",
    "SupplierItem",
    "Tenant",
    "Thread",
    "ThreadKey",
    "ThreadTag",
    "ThreadWord",
    "Tier",
    "TierPrice",
    "TierRate",
    "TopUp",
    "Unaudited",
    "Unnumbered",
    "User",
    "WhatsAppDownload",
    "WhatsAppMessage",
    "db",
]
