"""Code that both packages use: errors, Hermes homes, files, YAML input, masking and command-line plumbing."""
