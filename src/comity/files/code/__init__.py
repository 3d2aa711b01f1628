"""A user's own Python: load it, find the local modules that it imports, and tell when any of it has changed."""
