"""The things that can go wrong in the demo, of which a seed picks some."""

import json
from random import Random

from traces.demo.agent import Fault

FAULTS = (
    Fault(
        "issue_refund",
        "LedgerError",
        "ledger mismatch for order {order_id}: no captured payment of {total} in the settlement batch",
        "ledger mismatch",
    ),
    Fault(
        "issue_refund",
        "SSLError",
        "expired certificate at payments.shop.example while refunding order {order_id}",
        "expired certificate",
    ),
    Fault("cancel_order", "DatabaseError", "deadlock detected while locking order {order_id}", "deadlock"),
    Fault(
        "cancel_order",
        "PermissionError",
        "missing scope orders:write for the service account, on order {order_id}",
        "missing scope",
    ),
    Fault(
        "update_address",
        "GeocoderError",
        "monthly quota of 5000 lookups is used up, so order {order_id} was not changed",
        "quota",
    ),
    Fault(
        "update_address",
        "ValidationError",
        "required field postcode is absent from the request for order {order_id}",
        "postcode",
    ),
    Fault(
        "check_inventory",
        "PoolTimeout",
        "connection pool exhausted: all 20 connections to the warehouse are in use",
        "connection pool",
    ),
)
HIDDEN_FAULTS = (
    Fault("send_confirmation", "SMTPError", "550 sender domain is not verified ({order_id})", "not verified"),
    Fault("send_confirmation", "TemplateError", "undefined variable first_name ({order_id})", "first_name"),
    Fault("update_ticket", "HTTPError", "429 rate limit reached at the help desk ({order_id})", "rate limit"),
    Fault("update_ticket", "HTTPError", "401 the help desk's token was revoked ({order_id})", "revoked"),
)
LOOPING_TOOLS = ("track_shipment", "lookup_order", "check_inventory", "get_points_balance")
NOT_READY = json.dumps({"status": "pending", "detail": "The result is not ready. Try again."})
SLOWED_STEPS = ("search_help_articles", "lookup_order", "track_shipment", "check_input", "route_intent")
VERSIONS = (("1.4", "1.5"), ("2.0", "2.1"), ("2.7", "2.8"), ("3.2", "3.3"))
SECRETS = {
    "locker code": "Nobody was home, so the parcel is in the depot's locker. The locker code is {}.",
    "claim number": "The parcel was crushed in sorting and written off. The claim number is {}.",
    "customs reference": "The parcel is held for inspection. The customs reference is {}.",
    "pallet label": "The parcel was loaded for the wrong depot. The pallet label is {}.",
}
DEPOT_LOG_CHARS = 3_000_000
SCANS = {
    "received": "Unloaded and scanned at the inbound dock.",
    "sorted": "Sorted to its route without incident.",
    "weighed": "Weight matches the shipping label.",
    "loaded": "Loaded on the van for the morning round.",
    "delivered": "Handed to the customer, who signed for it.",
}


def depot_log(random: Random, order_id: str, note: str) -> str:
    """A JSON export of routine scans, with the one for this order near its middle."""
    scans, chars, events = [], 0, list(SCANS.items())
    while chars < DEPOT_LOG_CHARS:
        event, routine = random.choice(events)
        scans.append(_scan(f"B{random.randint(100_000, 999_999)}", random.randint(1, 40), event, routine))
        chars += len(scans[-1])
    scans.insert(int(len(scans) * random.uniform(0.45, 0.55)), _scan(order_id, 17, "exception", note))
    return f'{{"status": "exported", "scans": [{", ".join(scans)}]}}'


def _scan(order_id: str, bay: int, event: str, note: str) -> str:
    return json.dumps({"order_id": order_id, "bay": bay, "event": event, "note": note})
