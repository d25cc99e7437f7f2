"""One run of real Hermes in a throw-away home: what it is given, what confines it and what it leaves."""
