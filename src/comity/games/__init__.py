"""The games, the chat before them, and their prompts."""
