"""The public functions. `comity` itself exports them, and lists all that is public."""
