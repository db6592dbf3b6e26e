"""A made-up outdoor shop: what its customers ask, its help articles, and its support agent's tools."""

from dataclasses import dataclass
from random import Random
from typing import Any

Case = dict[str, Any]  # the true facts behind one question

PRODUCTS = (
    *("Ridgeline rain jacket", "Scree trail shoes", "Tarn merino base layer", "Corrie down vest"),
    *("Bothy fleece hoodie", "Summit hiking boots", "Fell softshell trousers", "Cairn winter gloves"),
)
STREETS = ("Alder Road", "Mill Lane", "Quarry Street", "Harbour View", "Orchard Close", "Station Avenue")
ARTICLES = {
    "returns": "Unworn items can be returned within 30 days of delivery. Print the label from your order "
    "page and hand the parcel to any carrier. Sale items can be exchanged, but not refunded.",
    "refund-times": "A refund goes back to the original payment method once the return arrives. Cards take "
    "3 to 5 working days, and gift cards are credited at once. Shipping is refunded for faulty items.",
    "shipping": "Standard shipping takes 3 to 5 working days and is free above $75. Express costs $14 and "
    "arrives the next working day if ordered by 2 pm. We do not deliver to post office boxes.",
    "warranty": "Seams, zips and waterproofing are covered for two years. Send a photo of the fault with "
    "your order number, and we will repair or replace the item. Normal wear is not covered.",
    "care": "Wash waterproofs at 30 °C with a technical cleaner, never with softener. Tumble dry on low for "
    "20 minutes to revive the water-repellent finish. Dry down slowly, with two tennis balls.",
    "sizing": "Our footwear runs half a size small. Jackets leave room for one mid layer. Between two sizes, "
    "take the larger: exchanging for another size is free.",
    "changing-orders": "An order can be cancelled, or its address changed, until it is packed, which is "
    "usually within four hours. After that, refuse the parcel or return it free of charge.",
    "points": "Members earn one point for each dollar spent, and 100 points are worth $5 at the checkout. "
    "Points expire after 18 months without a purchase.",
}


@dataclass(frozen=True)
class Tool:
    """Its arguments and its result are named fields of the case."""

    arguments: tuple[str, ...]
    result: tuple[str, ...]
    status: str
    typical_ms: int


TOOLS = {
    "lookup_order": Tool(("order_id",), ("order_id", "item", "size", "total", "tracking_id"), "found", 90),
    "track_shipment": Tool(("tracking_id",), ("carrier", "delivery_day"), "in_transit", 420),
    "issue_refund": Tool(("order_id", "total"), ("refund_id", "total"), "refunded", 650),
    "cancel_order": Tool(("order_id",), ("order_id", "total"), "cancelled", 310),
    "update_address": Tool(("order_id", "address"), ("order_id", "address"), "updated", 240),
    "check_inventory": Tool(("item", "size"), ("item", "size", "in_stock"), "available", 130),
    "get_points_balance": Tool(("customer",), ("customer", "points"), "active", 70),
    "send_confirmation": Tool(("customer", "order_id"), ("order_id",), "sent", 280),
    "update_ticket": Tool(("customer", "order_id"), ("order_id",), "closed", 160),
    "export_depot_log": Tool(("order_id",), (), "exported", 2600),
}


@dataclass(frozen=True)
class Topic:
    name: str
    weight: int
    questions: tuple[str, ...]
    replies: tuple[str, ...]
    tools: tuple[str, ...] = ()
    afterwards: tuple[str, ...] = ()  # tools that the agent's code calls without asking the model
    article: str = ""
    fact: str = ""  # the field of the case that the reply turns on


PAPERWORK = ("send_confirmation", "update_ticket")
TOPICS = (
    Topic(
        "delivery",
        22,
        (
            "Where is my order {order_id}? I need the {item} for a trip.",
            "Hi, any news on {order_id}? The tracking page hasn't changed since yesterday.",
            "when will {order_id} arrive",
        ),
        (
            "Your {item} is on its way with {carrier} and should arrive on {delivery_day}.",
            "Order {order_id} is with {carrier} ({tracking_id}). They expect to deliver on {delivery_day}.",
        ),
        ("lookup_order", "track_shipment"),
        fact="delivery_day",
    ),
    Topic(
        "refund",
        16,
        (
            "I sent back the {item} from order {order_id} last week. Can I have my refund?",
            "The {item} arrived with a torn seam. I'd like my money back, please. Order {order_id}.",
            "Refund {order_id} please, it doesn't fit and I've already posted it back.",
        ),
        (
            "I have refunded {total} for the {item}. It will reach your card in 3 to 5 working days, "
            "and a confirmation is on its way to you.",
            "Sorry that the {item} didn't work out. Your refund of {total} is done, reference {refund_id}.",
        ),
        ("lookup_order", "issue_refund"),
        PAPERWORK,
        "refund-times",
        fact="total",
    ),
    Topic(
        "cancellation",
        10,
        (
            "Please cancel {order_id}, I ordered the wrong size.",
            "I placed {order_id} twice. Can you cancel it?",
        ),
        ("Order {order_id} is cancelled, and the {total} will not be charged. I've sent a confirmation.",),
        ("lookup_order", "cancel_order"),
        PAPERWORK,
    ),
    Topic(
        "address",
        10,
        (
            "I've moved. Can {order_id} go to {address} instead?",
            "Wrong address on {order_id}! It's {address}.",
        ),
        ("Done: order {order_id} will now go to {address}. A confirmation is on its way to you.",),
        ("update_address",),
        PAPERWORK,
        "changing-orders",
    ),
    Topic(
        "stock",
        14,
        ("Do you have the {item} in {size}?", "How many of the {item} are left in {size}? It's for a club."),
        ("Yes, we have {in_stock} of the {item} in {size}. Shall I put one in your basket?",),
        ("check_inventory",),
        fact="in_stock",
    ),
    Topic(
        "points",
        7,
        ("How many points do I have?", "What's my points balance, and what is it worth?"),
        ("You have {points} points. Every 100 takes $5 off at the checkout.",),
        ("get_points_balance",),
        article="points",
        fact="points",
    ),
    Topic(
        "returns",
        7,
        ("How long do I have to return the {item}?", "Do I pay for postage if I send something back?"),
        ("You have 30 days from delivery, as long as it is unworn. The label on your order page is free.",),
        article="returns",
    ),
    Topic(
        "shipping",
        5,
        ("How much is express shipping?", "If I order the {item} this morning, can I have it tomorrow?"),
        ("Express costs $14 and arrives the next working day if you order by 2 pm.",),
        article="shipping",
    ),
    Topic(
        "warranty",
        5,
        (
            "My {item} started coming apart after a year. Is that covered?",
            "Is there a guarantee on the {item}?",
        ),
        ("Faults in seams, zips and waterproofing are covered for two years. Just send us a photo.",),
        article="warranty",
    ),
    Topic(
        "sizing",
        4,
        ("I'm between sizes for the {item}. Which should I take?", "Does the {item} come up small?"),
        ("I'd take the larger size of the {item}. If it doesn't fit, exchanging it is free.",),
        article="sizing",
    ),
)


def new_case(random: Random, customer: str) -> Case:
    return {
        "customer": customer,
        "order_id": f"A{random.randint(100_000, 999_999)}",
        "item": random.choice(PRODUCTS),
        "size": random.choice(("small", "medium", "large", "extra large")),
        "total": f"${random.randint(24, 289)}.{random.choice(('00', '50', '95'))}",
        "refund_id": f"RF-{random.randint(10_000, 99_999)}",
        "tracking_id": f"TRK{random.randint(10**8, 10**9 - 1)}",
        "carrier": random.choice(("Swiftpost", "Northway Parcels", "Redwing Express")),
        "delivery_day": random.choice(("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")),
        "address": f"{random.randint(1, 180)} {random.choice(STREETS)}",
        "in_stock": random.randint(2, 60),
        "points": random.randint(40, 2400),
    }


def topic_using(tool: str) -> Topic:
    return next(topic for topic in TOPICS if tool in topic.tools)
