"""The log: one JSON object a line, or coloured text on a terminal."""
