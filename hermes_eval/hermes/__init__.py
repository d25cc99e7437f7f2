"""Read Hermes' own stores into typed rows. Nothing here judges a job, and nothing writes."""
