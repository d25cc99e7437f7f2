"""For what leaves the process, to a judge, an export or a file of evidence: HTTP, and keeping keys out."""
