"""The state directory: the journal, the imported history, and the lock on them."""
