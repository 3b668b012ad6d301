"""History files, read once for `inspect`, `evaluate`, `init`, `replay` and the warm start."""
