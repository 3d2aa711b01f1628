"""The batched engine for models that run on this machine."""
