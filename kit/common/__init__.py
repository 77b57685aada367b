"""Plumbing that knows nothing of videos or studies: files, settings, tables, HTML and messages."""
