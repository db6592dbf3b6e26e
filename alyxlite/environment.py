"""Reads the ALYXLITE_ variables, and refuses a bad one by name."""

import os
from urllib.parse import unquote, urlsplit


class SetupError(Exception):
    """alyxlite cannot start as it is set up. The message says what to change."""


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def number(name: str, least: int, most: int) -> int | None:
    value = text(name)
    if not value:
        return None
    try:
        parsed = int(value.replace(",", ""))
    except ValueError:
        parsed = None
    if parsed is None or not least <= parsed <= most:
        raise SetupError(f"{name} is {value!r}. Set it to a whole number from {least:,} to {most:,}.")
    return parsed


def choice(name: str, *choices: str) -> str:
    value = text(name).lower()
    if value and value not in choices:
        raise SetupError(f"{name} is {value!r}. Set it to one of: {', '.join(choices)}.")
    return value


def url(name: str, *schemes: str) -> str:
    value = text(name)
    try:
        parts = urlsplit(value)
        is_sound = parts.scheme in schemes and "://" in value and parts.port != 0
    except ValueError:
        is_sound = False
    if value and not is_sound:
        # The value is not repeated: it may hold a password.
        raise SetupError(f"{name} is not a valid address. It should look like {schemes[0]}://HOST:PORT/...")
    return value


def public_url() -> str:
    value = url("ALYXLITE_URL", "https", "http").rstrip("/")
    parts = urlsplit(value)
    if value and (not parts.hostname or parts.path or parts.query or parts.fragment):
        raise SetupError(
            "ALYXLITE_URL must be a host with no path, such as https://traces.example.com: "
            "alyxlite cannot be served below a path."
        )
    return value


def headers(name: str) -> dict[str, str]:
    """Written as in OTEL_EXPORTER_OTLP_HEADERS."""
    pairs = [unquote(pair).partition("=") for pair in text(name).split(",") if pair.strip()]
    if not all(key.strip() and sign and (key + value).isascii() for key, sign, value in pairs):
        raise SetupError(f"{name} is not a list of headers. It should look like NAME=VALUE,NAME=VALUE")
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def context_window() -> int | None:
    return number("ALYXLITE_CONTEXT_WINDOW", 4096, 100_000_000)
