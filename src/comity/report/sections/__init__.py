"""The parts of the report that show results, one module for each kind of experiment."""
