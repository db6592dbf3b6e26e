"""What a model is sent, as pure functions of a conversation's log. No Django and no I/O."""
