"""What both packages stand on: errors, Hermes homes, private files, YAML input and command-line plumbing."""
