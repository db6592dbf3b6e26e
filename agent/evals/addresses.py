"""A made-up project of 10,000 addresses, a tenth of them Australian: too many to read, easy to search."""

import json
from dataclasses import dataclass
from random import Random

from traces.formats.record import SpanRecord

DEFAULT_SEED = 0
SPANS, AUSTRALIAN, SPANS_A_TRACE = 10_000, 1_000, 100
PUBLISHED = {"2000": 128, "3000": 134, "4000": 738}  # the figures of Arize's version of this task
START_NS = 1_767_225_600 * 10**9

AUSTRALIA = {
    "2000": ("Sydney", "NSW"),
    "3000": ("Melbourne", "VIC"),
    "4000": ("Brisbane", "QLD"),
    "5000": ("Adelaide", "SA"),
    "6000": ("Perth", "WA"),
    "7000": ("Hobart", "TAS"),
}
# These share postcodes, a city's name or most of the country's, so that a loose search counts wrongly.
ELSEWHERE = (
    ("Antwerp", "Flanders", "2000", "Belgium"),
    ("Leuven", "Flanders", "3000", "Belgium"),
    ("Basel", "BS", "4000", "Switzerland"),
    ("Aarau", "AG", "5000", "Switzerland"),
    ("Eisenstadt", "Burgenland", "7000", "Austria"),
    ("Perth", "Scotland", "PH1 5EJ", "United Kingdom"),
    ("Sydney", "NS", "B1P 1C6", "Canada"),
    ("Melbourne", "FL", "32901", "United States"),
    ("Seattle", "WA", "98101", "United States"),
    ("Lyon", "Rhône", "69001", "France"),
)
GIVEN_NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena")
SURNAMES = ("Abara", "Brandt", "Costa", "Dunne", "Eriksen", "Fujita", "Gallo", "Haddad", "Ivanov", "Joshi")
STREETS = ("High Street", "Park Road", "Church Lane", "Bridge Street", "Market Square", "River Walk")


@dataclass(frozen=True)
class Addresses:
    records: list[SpanRecord]
    by_postcode: dict[str, int]  # of the Australian ones


def generate(seed: int = DEFAULT_SEED) -> Addresses:
    """Each span's output is one address as JSON: name, street, city, state, postcode and country."""
    random = Random(seed)
    counts = dict(PUBLISHED) if seed == DEFAULT_SEED else _counts(random)
    places = [(*AUSTRALIA[code], code, "Australia") for code, count in counts.items() for _ in range(count)]
    places += random.choices(ELSEWHERE, k=SPANS - len(places))
    random.shuffle(places)
    traces = [f"{random.getrandbits(128):032x}" for _ in range(SPANS // SPANS_A_TRACE)]
    records = [_span(random, traces[n // SPANS_A_TRACE], n, *place) for n, place in enumerate(places)]
    return Addresses(records, counts)


def _counts(random: Random) -> dict[str, int]:
    first, second = random.sample(range(60, 300), 2)
    codes = sorted(random.sample(list(AUSTRALIA), 3))
    return dict(zip(codes, (first, second, AUSTRALIAN - first - second), strict=True))


def _span(
    random: Random, trace_id: str, number: int, city: str, state: str, postcode: str, country: str
) -> SpanRecord:
    address = {
        "name": f"{random.choice(GIVEN_NAMES)} {random.choice(SURNAMES)}",
        "street": f"{random.randint(1, 400)} {random.choice(STREETS)}",
        "city": city,
        "state": state,
        "postcode": postcode,
        "country": country,
    }
    start_ns = START_NS + number * 10**9
    return SpanRecord(
        trace_id=trace_id,
        span_id=f"{random.getrandbits(64):016x}",
        name="read_record",
        start_ns=start_ns,
        end_ns=start_ns + random.randint(5, 40) * 10**6,
        status="ok",
        attributes={
            "openinference.span.kind": "TOOL",
            "input.value": f"record {number + 1}",
            "output.value": json.dumps(address, ensure_ascii=False),
        },
        resource={"service.name": "address-book"},
    )
