"""A run's SQLite file: its schema, its journal of calls and its tables."""
