"""Pure functions from tables to tables: metrics, language and statistics."""
