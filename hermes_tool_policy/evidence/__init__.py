"""What the recorded calls say about a policy: calls by run -> coverage and a draft -> replay."""
