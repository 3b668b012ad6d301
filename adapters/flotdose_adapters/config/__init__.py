"""The config file: its schema, reading it, and writing a new one."""
