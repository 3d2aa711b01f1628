"""Read and check a study file, and expand it into trials."""
