"""The one way in for spans: sanitise, give meaning, merge, roll up, commit."""

from traces.ingest.batch import Stored, store

__all__ = ["Stored", "store"]
