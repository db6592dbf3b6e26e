"""Making API keys and finding the one that a request presents."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from traces.models import ApiKey, Membership

PREFIX = "alx_"
HINT_CHARS = 8
ADMIN_KEY_NAME = "ALYXLITE_ADMIN_KEY"
# The operator chose that key, and it may be short, so no part of it is kept to show.
ADMIN_KEY_HINT = "(environment)"
LAST_USED_PRECISION = timedelta(minutes=5)


def digest(token: str) -> str:
    """A fast hash is enough for a long random token, and ingest pays for it on every request."""
    return hashlib.sha256(token.strip().encode(errors="surrogatepass")).hexdigest()


def issue(key: ApiKey) -> str:
    """Save a new key and return its token, which cannot be had again."""
    token = PREFIX + secrets.token_urlsafe(32)
    key.digest, key.hint = digest(token), token[:HINT_CHARS] + "…"
    key.save()
    return token


def set_admin_key(admin: User, token: str) -> None:
    """Make the token a key of this admin, in place of whatever the variable held before."""
    ApiKey.objects.filter(hint=ADMIN_KEY_HINT).exclude(digest=digest(token)).delete()
    fields = {"user": admin, "name": ADMIN_KEY_NAME, "hint": ADMIN_KEY_HINT}
    ApiKey.objects.update_or_create(
        digest=digest(token), defaults={**fields, "project": None, "ingest_only": False}
    )


def working() -> QuerySet[ApiKey]:
    """The keys whose user is active and still has the right to the key's project."""
    is_member = Exists(Membership.objects.filter(project=OuterRef("project"), user=OuterRef("user")))
    return ApiKey.objects.filter(
        Q(project=None) | Q(user__is_superuser=True) | is_member, user__is_active=True
    )


def find(token: str) -> ApiKey | None:
    """The working key with this token, and its user, in one indexed query."""
    key = working().select_related("user").filter(digest__in=_digests(token)).first()
    now = timezone.now()
    if key and (key.last_used is None or now - key.last_used > LAST_USED_PRECISION):
        ApiKey.objects.filter(pk=key.pk).update(last_used=now)
    return key


def _digests(token: str) -> set[str]:
    """Headers are decoded as Latin-1, though most clients send a key that is not ASCII as UTF-8."""
    digests = {digest(token)}
    with suppress(UnicodeError):
        digests.add(digest(token.encode("latin-1").decode()))
    return digests
