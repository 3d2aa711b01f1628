"""What answers a request: the local engine, a hosted service, or a pool of Ray actors."""
