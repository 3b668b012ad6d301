"""The control step: time and readings in, a decision out. No I/O and no clock."""
