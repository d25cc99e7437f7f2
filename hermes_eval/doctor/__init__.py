"""Is everything really working? Each module checks one part and returns findings."""
