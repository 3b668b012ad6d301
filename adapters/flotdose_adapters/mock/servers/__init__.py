"""Real servers on loopback, each in front of a plain table of tags."""
