"""Spans: reading, storing, querying and showing them. Knows nothing of the assistant."""
