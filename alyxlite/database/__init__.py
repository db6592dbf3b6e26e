"""The database backend that settings.py names."""
