"""Who sits in a seat: a model that is asked and read, or a rule."""
