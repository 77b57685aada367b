"""Data sets. loading.py picks the module that reads a path; each format is one file here."""
