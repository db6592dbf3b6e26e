"""What alyxlite runs for itself: Postgres, Valkey, the local model, and the supervisor of `up`."""
