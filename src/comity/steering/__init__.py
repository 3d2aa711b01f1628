"""Train, calibrate, check, save and load trait vectors."""
