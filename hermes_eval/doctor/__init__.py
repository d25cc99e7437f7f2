"""Check that an installation really works. Each module checks one part and returns findings."""
