"""Join a run to what else is known of it."""
