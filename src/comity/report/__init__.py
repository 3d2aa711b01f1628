"""Figures, the HTML page and readable transcripts."""
