"""The assistant's REST routes."""
