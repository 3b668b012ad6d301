"""The `target` strategy: hold clean ash on target, on the best rung that the data support."""
