"""The runner and its wrappers around a model, the judge, import and export."""
