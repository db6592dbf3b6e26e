"""The assistant's pages in Django's admin."""

from agent.admin import assistants, limits, models

__all__ = ["assistants", "limits", "models"]
