"""Indexing unattended. A light supervisor notices files, and a child process that may crash does the work."""
