"""The tables and their constraints. Functions, policies and grants are in `sql/`."""

from models.base import Base, db
from models.catalogue import Batch, Code, Product
from models.connections import Connection, ConnectionSettings
from models.crm import CrmEntry, Destination, OutboxRow
from models.events import Attempt, AttemptEvent, Event, RefusalCount, RepeatCount
from models.inbox import Line, Thread
from models.incidents import Incident
from models.ledger import Customer, Hold, LedgerRow
from models.orders import Checkout, Delivery, Order, OrderLine
from models.payments import Payment
from models.sms import Message, Number, Rate
from models.tenants import ApiKey, Installation, Tenant

__all__ = [
    "ApiKey",
    "Attempt",
    "AttemptEvent",
    "Base",
    "Batch",
    "Checkout",
    "Code",
    "Connection",
    "ConnectionSettings",
    "CrmEntry",
    "Customer",
    "Delivery",
    "Destination",
    "Event",
    "Hold",
    "Incident",
    "Installation",
    "LedgerRow",
    "Line",
    "Message",
    "Number",
    "Order",
    "OrderLine",
    "OutboxRow",
    "Payment",
    "Product",
    "Rate",
    "RefusalCount",
    "RepeatCount",
    "Tenant",
    "Thread",
    "db",
]
