"""The REST routes for projects, spans, uploads and annotations."""
