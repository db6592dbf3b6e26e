"""The one way in for spans."""
