"""Judge a policy by the recorded calls: measure what runs use, draft a manifest from that, and replay a draft."""
