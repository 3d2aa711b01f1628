"""Read the files that people bring, and write ours whole or not at all."""
