"""Figures: from a metric and some factors, to points, to a plot. The report and `comity figure` share all of it."""
