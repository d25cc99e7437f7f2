"""Put hermes-eval in place on a machine and in Hermes, and take it out again."""
