"""A run for eyes and for CI: its summary, as JUnit XML, as Markdown and as a page."""
