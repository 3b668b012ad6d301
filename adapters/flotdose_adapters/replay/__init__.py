"""Replay: the control step over recorded data, or in lockstep with another program."""
