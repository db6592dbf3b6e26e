"""The context timeline: what was in every request of a conversation, and what might have been."""
