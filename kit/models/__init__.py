"""Models: the catalog, the two types of entry, and one module for each back end."""
