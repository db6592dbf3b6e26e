"""The traces app in Django's admin. Importing a module registers its pages."""

from traces.admin import accounts, limits, prices, projects  # noqa: F401
