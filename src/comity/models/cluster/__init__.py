"""Local models served from a Ray cluster."""
