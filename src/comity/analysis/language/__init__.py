"""What players say: style, words, politeness, coordination, and what gives them away."""
