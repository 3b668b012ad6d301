"""The layout of a file that nobody has described is guessed here. The reading only follows it."""
