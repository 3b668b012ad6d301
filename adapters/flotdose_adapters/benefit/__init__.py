"""What the service is worth: an estimate from a history, and a paired test on the plant."""
