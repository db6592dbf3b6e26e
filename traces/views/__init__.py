"""The pages of the explorer and of accounts."""
