"""Present a suite's run to people and to CI: as a summary, JUnit XML, Markdown and a page."""
