"""A team's own agent as a model: Python code, or any service that speaks JSON."""
