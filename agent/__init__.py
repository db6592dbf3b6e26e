"""The assistant: its context, tools, runs and pages."""
