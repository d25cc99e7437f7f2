"""Read a command line as bash would, and say what it can do. Nothing is ever run.

text -> scanner, parser -> a tree (syntax) -> effects, with wrappers and variables -> verdict, by the two lists
"""
